"""Reading what store format 1 wrote. Its facts have no append time, and count as the oldest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from state.facts.batch import Batch, Plays, blank_rows
from state.facts.declarations import id_of, subject_of
from state.facts.former_ids import FormerIds, former_id
from state.facts.names import file_id, is_mbid, stable_hash
from state.facts.naming import Naming
from state.facts.people import playlist_label
from state.facts.reports import named_plays
from state.kernel import Record, fields_of, i1, i4, i8, u1, u4
from state.records import ArrivedPlay
from state.settings import TableSettings
from state.state import State
from state.tables import LISTED
from topics import limits
from topics.messages import Fact


class _Report(Record):
    label: i8
    mention: i4
    ms_played: i4
    duration_ms: i4
    source: i4


class _TimelineEntry(Record):
    time: u4
    track: i4
    nature: u1
    counted_as: u1
    autoplay: bool
    skipped: i1


_PLAY_ROW = np.dtype(
    [("played_at", "u4")]
    + [(it, "i4") for it in ("user", "mention", "session", "source", "ms_played", "duration_ms")]
    + [("skipped", "i1"), ("autoplay", "i1")]
)
_TABLES = ("reports", "timeline", "timeline:sizes")
_NAME_FIELDS = ("track_id", "artist", "title", "album", "uri")
_PLAYS_IN_BATCH = 500_000


def migrate(settings: TableSettings, blocks: Iterable[tuple[str, bytes]], is_alone: bool) -> State:
    """The state that the facts of a snapshot give."""
    names: dict[str, list[Any]] = defaultdict(list)
    tables: dict[str, bytearray] = defaultdict(bytearray)
    for key, block in blocks:
        name = key.rpartition("/")[0]
        if name in _TABLES:
            tables[name] += block
        elif "." in name:
            names[name] += msgspec.msgpack.decode(block)
    state, mentions = State(settings), names["catalogue.mentions"]
    if is_alone:  # or a new worker, which reads the topic, would differ
        _join_recordings(list(filter(None, mentions)), state.catalogue.former_ids)
    state.catalogue.former_ids.learn_many(list(filter(None, mentions)))
    _keep_apart([message for _, message in names["catalogue.declarations"]])
    _pool_tags([message for _, message in names["catalogue.taggings"]])
    for batch in _facts(names, tables):
        state.apply(batch)
    return state


def unpack(block: bytes) -> Batch:
    """A batch of the journal."""
    return [
        _plays(part) if part["type"] == "plays" else _fact(part)
        for part in msgspec.msgpack.decode(block)
    ]


def _join_recordings(mentions: list[Any], former_ids: FormerIds) -> None:
    """Give the later spellings of an MBID the id of its first."""
    firsts: dict[str, str] = {}
    renamed = []
    recorded = [it for it in mentions if it[0] is None and is_mbid(it[4])]
    for mention, own in zip(recorded, Naming.of_mentions(recorded).ids, strict=True):
        if (first := firsts.setdefault(mention[4], own)) != own:
            mention[0] = first
            renamed.append(mention)
    # A spelling that also came without the MBID stays a track, and keeps its id.
    kept = {former_id(*it[1:3]) for it in mentions if renamed and it[0] is None}
    for track_id, artist, title, _, _ in renamed:
        if (former := former_id(artist, title)) not in kept and former != track_id:
            former_ids.successors[former] = track_id


def _keep_apart(declarations: list[dict[str, Any]]) -> None:
    """Of two whose names are now one, the second gets an id, and so does not replace the first."""
    seen = set()
    for message in declarations:
        if (track_id := id_of(_fact(message))) in seen:
            message["track_id"] = file_id(str(message))
        seen.add(track_id)


def _pool_tags(taggings: list[dict[str, Any]]) -> None:
    """Where subjects are now one, the last message gets the tags of all."""
    earlier: dict[str, Any] = {}
    for message in taggings:
        if (subject := subject_of(_fact(message))) in earlier:
            both = earlier[subject], message["tags"]
            first, second = (it if isinstance(it, dict) else dict.fromkeys(it, 1) for it in both)
            message["tags"] = dict(islice((first | second).items(), limits.TAGS))
        earlier[subject] = message["tags"]


def _facts(names: dict[str, list[Any]], tables: dict[str, bytearray]) -> Iterator[Batch]:
    messages = ("catalogue.declarations", "catalogue.taggings", "people.playing_now")
    yield [_fact(message) for name in messages for _, message in names[name]]
    follows = ((user, friend) for user, friends in names["people.follows"] for friend in friends)
    yield [_fact({"type": "follow", "user": user, "friend": friend}) for user, friend in follows]
    users, mentions = names["people.names"], names["catalogue.mentions"]
    reports = np.frombuffer(tables["reports"], _Report)
    timeline = np.frombuffer(tables["timeline"], _TimelineEntry)
    owners = np.arange(len(users)).repeat(np.frombuffer(tables["timeline:sizes"], np.int32))
    listed = timeline["nature"] == LISTED
    owned = {~playlist_label(it): (it, owner) for it, owner in names["people.playlist_owners"]}
    entries: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for label, mention in reports[listed][["label", "mention"]].tolist():
        entries[label].append(dict(zip(_NAME_FIELDS, mentions[mention], strict=True)))
    for label in filter(owned.__contains__, entries):
        (playlist_id, owner), tracks = owned[label], entries[label]
        yield [
            _fact({"type": "playlist", "id": playlist_id, "user": users[owner], "tracks": tracks})
        ]
    users, mentions = list(map(_fitting, users)), [it and _mention(it) for it in mentions]

    def spelled(ids: np.ndarray) -> list[Any]:
        return [mentions[it] for it in ids.tolist()]

    played = np.flatnonzero(~listed)
    played = played[timeline["time"][played].argsort(kind="stable")]
    for start in range(0, len(played), _PLAYS_IN_BATCH):
        some = played[start : start + _PLAYS_IN_BATCH]
        arrived = np.full(len(some), -1, ArrivedPlay)
        arrived["list_id"] = 0
        for rows in (reports[some], timeline[some]):
            for field in {*(rows.dtype.names or ())} & {*(fields_of(ArrivedPlay))}:
                arrived[field] = rows[field]
        yield [named_plays(arrived, owners[some], users, spelled, names["people.sources"])]


def _plays(part: dict[str, Any]) -> Plays:
    old = np.frombuffer(part["rows"], _PLAY_ROW)
    rows = blank_rows(len(old))
    for field in _PLAY_ROW.names or ():
        rows[field] = old[field]
    users, mentions = list(map(_fitting, part["users"])), list(map(_mention, part["mentions"]))
    return Plays(rows, users, mentions, part["sessions"], part["sources"])


def _fact(message: dict[str, Any]) -> Any:
    for fields in (message, *message.get("tracks", ())):
        fields |= {
            it: _fitting(fields[it]) for it in fields.keys() & {"track_id", "user", "friend", "id"}
        }
    return msgspec.convert(message, Fact)


def _mention(fields: list[Any]) -> Any:
    return (_fitting(fields[0]), *fields[1:])


def _fitting(name: Any) -> Any:
    """Format 1 took numbers of any length as ids. A hash stands for what is over the limit."""
    if name is None or len(name) <= limits.TEXT_LENGTH:
        return name
    return f"{name[: limits.TEXT_LENGTH - 17]}~{stable_hash(name):016x}"
