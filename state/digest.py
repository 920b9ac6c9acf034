"""A fingerprint of the facts and of every table, which ignores internal ids."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any
from zlib import crc32

import msgspec
import numpy as np

from state.rows import joined
from state.state import State
from state.table import Rows

_ITEMS_AT_ONCE = 1 << 18
_encode = msgspec.msgpack.Encoder(order="sorted").encode

# For each table: which of its fields are internal ids, and of what kind.
_IDS = {
    "users": {},
    "reports": {"mention": "mentions", "source": "sources"},
    "timeline": {"track": "tracks"},
    "user_spans": {"session": "sessions"},
    "user_sessions": {"owner": "users", "session": "sessions"},
    "day_sessions": {"owner": "users", "session": "sessions"},
    "index": {"owner": "users", "session": "sessions"},
    "sessions": {"owner": "users"},
    "listens": {"track": "tracks", "artist": "artists"},
    "tracks": {"artist": "artists"},
    "artists": {},
    "hits": {"item": "tracks"},
    "tagset_tracks": {"item": "tracks"},
}
# Rows in no fixed order: the id in each item, and the counts that belong to it.
_COUNTS = {
    "track_pairs": ("item", "tracks", ["count"]),
    "artist_pairs": ("item", "artists", ["count"]),
    "user_tracks": ("key", "tracks", ["plays", "autoplays", "skips", "last"]),
    "user_artists": ("key", "artists", ["plays", "autoplays"]),
}
# How full a user's hash tables are depends on what was retracted.
_INCIDENTAL = {("users", "tracks"), ("users", "artists")}


def digest(state: State) -> str:
    return hashlib.sha256(repr(table_digests(state)).encode()).hexdigest()[:32]


def table_digests(state: State) -> dict[str, int]:
    tables, catalogue, people = state.tables, state.catalogue, state.people
    names = {
        kind: getattr(tables, kind)["tiebreak"]
        for kind in ("users", "sessions", "tracks", "artists", "tagsets")
    }
    names["users"] = names["users"] * (tables.timeline["size"] > 0)
    names["days"] = np.arange(1, tables.length("days") + 1)
    names["mentions"], names["sources"] = _hashes(catalogue.mentions), _hashes(people.sources)
    names = {kind: np.append(hashes, 0) for kind, hashes in names.items()}  # for NONE
    sums = dict.fromkeys([*_IDS, *_COUNTS], 0)
    for name, ids in _IDS.items():
        for owners, places, items in _items(state, name, names):
            hashes = _mix(owners, places)
            for field in items.dtype.names or ():
                if (name, field) not in _INCIDENTAL:
                    values = items[field]
                    hashes = _mix(hashes, names[ids[field]][values] if field in ids else values)
            sums[name] += int(hashes[owners != 0].sum())
    for name, (field, kind, counts) in _COUNTS.items():
        for owners, _, items in _items(state, name, names):
            hashes = _mix(owners, names[kind][items[field] - (field == "key")])
            for count in counts:
                hashes = _mix(hashes, 1)
                sums[name] += int((hashes * items[count]).sum())
    follows = ((user, sorted(friends)) for user, friends in people.follows.items())
    facts = [catalogue.declarations.values(), catalogue.taggings.values(), follows]
    facts += [people.playing_now.values(), filter(None, catalogue.details), [tables.totals.item()]]
    sums["facts"] = sum(int(_mix(_hashes(values), 1).sum()) for values in facts)
    return {name: total % 2**64 for name, total in sums.items()}


def _hashes(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(map(crc32, map(_encode, values)), np.int64)


def _mix(first: np.ndarray, second: Any) -> np.ndarray:
    value = (first ^ (first >> 31)) * 0x2545F4914F6CDD1D + second
    return (value ^ (value >> 29)) * 0x5851F42D4C957F2D


def _items(state: State, name: str, names: dict[str, np.ndarray]) -> Iterator[tuple[Any, Any, Any]]:
    """A table in pieces: the name of each item's row, its place there, and the items."""
    field, array = state.tables.fields[name], getattr(state.tables, name)
    owners = names[field.per][:-1]
    if not isinstance(field, Rows):
        yield owners, 0, array
        return
    sizes = array["size"]
    cuts = np.flatnonzero(np.diff(sizes.cumsum() // _ITEMS_AT_ONCE)) + 1
    for start, stop in zip([0, *cuts], [*cuts, len(sizes)], strict=True):
        some = sizes[start:stop]
        places = np.arange(some.sum()) - np.repeat(some.cumsum() - some, some)
        yield np.repeat(owners[start:stop], some), places, joined(array[start:stop], field.item)
