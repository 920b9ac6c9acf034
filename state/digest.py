"""A fingerprint of the facts and of every table, which ignores internal ids."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any
from zlib import crc32

import msgspec
import numpy as np

from state.facts.batch import ABSENT
from state.facts.declarations import messages_in
from state.facts.lookup import items_in
from state.facts.verdicts import holding
from state.kernel import Rows, fields_of
from state.past.chapter import plays_of
from state.past.shelf import CHAPTER, Entry
from state.records import Ending, Mark, Totals
from state.steps import Job, in_groups
from state.store.snapshot import Contents
from state.tables import ARTISTS, TRACKS, Tables

_ITEMS_AT_ONCE = 1 << 14
_NAMES_AT_ONCE = 500
_CHAPTER_BYTES_AT_ONCE = 1 << 17
_encode = msgspec.msgpack.Encoder(order="sorted").encode
# For each table: which of its fields are internal ids, and of what kind.
_IDS = {
    "users": {},
    "reports": {"mention": "mentions"},
    "marks": {},
    "endings": {"source": "sources"},
    "timeline": {"track": "tracks"},
    "user_spans": {"session": "sessions"},
    "user_sessions": {"owner": "users", "session": "sessions"},
    "day_sessions": {"owner": "users", "session": "sessions"},
    "index": {"owner": "users", "session": "sessions"},
    "sessions": {"owner": "users"},
    "listens": {"track": "tracks", "artist": "artists"},
    "tracks": {"artist": "artists"},
    "track_albums": {},
    "artists": {},
    "artist_albums": {"item": "tracks"},
    "hits": {"item": "tracks"},
    "tagset_tracks": {"item": "tracks"},
}
# Rows in no fixed order: the id in each item, and the counts that belong to it.
_COUNTS = {
    "track_pairs": ("item", "tracks", ["count"]),
    "artist_pairs": ("item", "artists", ["count"]),
    "user_tracks": ("key", "tracks", ["plays", "autoplays"]),
    "user_artists": ("key", "artists", ["plays", "autoplays"]),
}
# A row of these alone is the same as an empty one.
_BLANK = {"marks": np.array((0, ABSENT, 0), Mark), "endings": np.array((ABSENT,) * 3, Ending)}
# These depend on what was retracted, or on when the facts arrived.
_TOTALS = [it for it in fields_of(Totals) if it != "since_horizon"]
_INCIDENTAL = {("users", it) for it in ("tracks", "artists", "names_added")} | {
    ("reports", "stamp")
}


def digest(contents: Contents) -> Job[str]:
    sums = yield from table_digests(contents)
    return hashlib.sha256(repr(sums).encode()).hexdigest()[:32]


def table_digests(contents: Contents) -> Job[dict[str, int]]:
    stored, arrays, past = contents
    names = {}
    for kind in ("users", "sessions", "tracks", "artists", "tagsets", "mentions"):
        names[kind] = np.append(arrays[kind]["tiebreak"], 0)  # the last is for NONE
        yield
    names["users"][:-1] *= arrays["timeline"].sizes > 0
    for kind, shelf in (("tracks", TRACKS), ("artists", ARTISTS)):  # not the rows that are lent
        names[kind] *= np.bincount(items_in(arrays["lookups"][shelf]), minlength=len(names[kind]))
        yield
    names["days"] = np.append(np.arange(1, len(arrays["day_sessions"]) + 1), 0)
    names["sources"] = yield from _hashes(stored["people.sources"])
    sums = dict.fromkeys([*_IDS, *_COUNTS, "facts"], 0)
    for name, ids in _IDS.items():
        for owners, places, items in _items(name, arrays[name], names):
            hashes = _mix(owners, places)
            for field in items.dtype.names or ():
                if (name, field) not in _INCIDENTAL:
                    values = items[field] != ABSENT if field == "listener_sent_us" else items[field]
                    hashes = _mix(hashes, names[ids[field]][values] if field in ids else values)
                    yield
            counts = (owners != 0) & (items != _BLANK[name] if name in _BLANK else True)
            sums[name] += int(hashes[counts].sum())
    for name, (field, kind, numbers) in _COUNTS.items():
        for owners, _, items in _items(name, arrays[name], names):
            hashes = _mix(owners, names[kind][items[field] - (field == "key")])
            for count in numbers:
                hashes = _mix(hashes, 1)
                sums[name] += int((hashes * items[count]).sum())
                yield
    sums["facts"] = int(_mix(names["tracks"][:-1], arrays["track_versions"]).sum())
    for facts in (
        messages_in(arrays["pages"], arrays["tracks"], len(arrays["tagsets"])),
        ((user, sorted(friends)) for user, friends in stored["people.follows"].items()),
        stored["people.playing_now"].values(),
        filter(None, map(holding, stored["verdicts.said"].values())),
        np.ravel(arrays["totals"])[_TOTALS].tolist(),
    ):
        hashes = yield from _hashes(facts)
        sums["facts"] += int(_mix(hashes, 1).sum())
    sums["past"] = yield from _past_digest(past)
    return {name: total % 2**64 for name, total in sums.items()}


def _past_digest(entries: Iterable[Entry]) -> Job[int]:
    """Of the plays alone, however they are cut into chapters."""
    total, chapters = 0, (value for key, value in entries if key.startswith(CHAPTER))
    for some in in_groups(chapters, len, _CHAPTER_BYTES_AT_ONCE):
        plays, _ = plays_of(some, with_resends=False)
        rows = plays.rows
        for field in ("user", "mention", "session", "source", "list_id"):
            rows[field] = (yield from _hashes(getattr(plays, f"{field}s")))[rows[field]]
        rows = rows[rows["user"].argsort(kind="stable")]
        seconds = rows["user"].astype(np.int64) << 32 | rows["played_at"]
        hashes = np.arange(len(rows)) - seconds.searchsorted(seconds)
        for field in rows.dtype.names or ():
            hashes = _mix(
                hashes, rows[field] != ABSENT if field == "listener_sent_us" else rows[field]
            )
        total += int(hashes.sum())
        yield
    return total


def _hashes(values: Iterable[object]) -> Job[np.ndarray]:
    """One for each value, and then a 0."""
    remaining, pieces = iter(values), []
    while some := list(islice(remaining, _NAMES_AT_ONCE)):
        pieces.append(np.fromiter(map(crc32, map(_encode, some)), np.int64))
        yield
    return np.concatenate([*pieces, [0]])


def _mix(first: np.ndarray, second: Any) -> np.ndarray:
    value = (first ^ (first >> 31)) * 0x2545F4914F6CDD1D + second
    return (value ^ (value >> 29)) * 0x5851F42D4C957F2D


def _items(name: str, table: Any, names: dict[str, np.ndarray]) -> Iterator[tuple]:
    """A table in pieces: the name of each item's row, its place there, and the items."""
    for first in range(0, len(table), _ITEMS_AT_ONCE):
        some_rows = slice(first, min(first + _ITEMS_AT_ONCE, len(table)))
        owners = names[Tables.fields[name].per][some_rows]
        if not isinstance(table, Rows):
            yield owners, 0, table[some_rows]
            continue
        sizes = table.sizes[some_rows]
        cuts = np.flatnonzero(np.diff(sizes.cumsum() // _ITEMS_AT_ONCE)) + 1
        for start, stop in zip([0, *cuts], [*cuts, len(sizes)], strict=True):
            some = sizes[start:stop]
            places = np.arange(some.sum()) - np.repeat(some.cumsum() - some, some)
            yield (
                np.repeat(owners[start:stop], some),
                places,
                table.joined(first + start, first + stop),
            )
