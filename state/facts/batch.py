"""A stretch of the log, with runs of plays held as columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, cast

import msgspec
import numpy as np
from msgspec import Struct

from topics.messages import Fact, Message, Play

# How a message spelled a track: track_id, artist, title, album, uri.
Mention = tuple[str | None, str | None, str | None, str | None, str | None]
mention_of = attrgetter("track_id", "artist", "title", "album", "uri")

ABSENT = -1
PLAY_ROW = np.dtype(
    [
        ("played_at", "u4"),
        # These five index the lists of `Plays`. The last three may be ABSENT.
        ("user", "i4"),
        ("mention", "i4"),
        ("session", "i4"),
        ("source", "i4"),
        ("list_id", "i4"),
        # These five may be ABSENT.
        ("listener_sent_us", "i8"),
        ("ms_played", "i4"),
        ("duration_ms", "i4"),
        ("skipped", "i1"),
        ("shuffle", "i1"),
        ("autoplay", "i1"),
    ]
)
_LISTS = {field: f"{field}s" for field in ("user", "mention", "session", "source", "list_id")}
_OPTIONAL = (
    "session",
    "source",
    "list_id",
    "listener_sent_us",
    "ms_played",
    "duration_ms",
    "skipped",
    "shuffle",
)
_BLANK_ROW = np.array([tuple(ABSENT * (n in _OPTIONAL) for n in PLAY_ROW.names or ())], PLAY_ROW)


def blank_rows(count: int) -> np.ndarray:
    """Rows with every optional field absent."""
    return _BLANK_ROW.repeat(count)


class Plays(Struct):
    """Checked plays in order of arrival. A list may repeat a value, but has no unused one."""

    rows: np.ndarray
    users: list[str]
    mentions: list[Mention]
    sessions: list[str] = []
    sources: list[str] = []
    list_ids: list[str] = []

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, plays: Sequence[Play]) -> Plays:
        rows = blank_rows(len(plays))
        rows["played_at"] = np.fromiter([play.played_at for play in plays], np.uint32, len(plays))
        rows["user"] = rows["mention"] = np.arange(len(plays))
        users: list[Any] = [play.user for play in plays]
        # Spelled out, since `attrgetter` takes twice as long.
        mentions: list[Any] = [(it.track_id, it.artist, it.title, it.album, it.uri) for it in plays]
        optional: dict[str, list[Any]] = {
            "session": [it.session for it in plays],
            "source": [it.source for it in plays],
            "list_id": [it.list_id for it in plays],
            "listener_sent_us": [it.listener_sent_us for it in plays],
            "ms_played": [it.ms_played for it in plays],
            "duration_ms": [it.duration_ms for it in plays],
            "skipped": [it.skipped for it in plays],
            "shuffle": [it.shuffle for it in plays],
        }
        rows["autoplay"][[at for at, it in enumerate(plays) if it.autoplay]] = True
        result = cls(rows, users, mentions)
        for field, values in optional.items():
            if values.count(None) < len(plays):
                result._fill(field, values)
        return result

    def _fill(self, field: str, values: Sequence[Any]) -> None:
        if field in _LISTS:
            distinct = [value for value in dict.fromkeys(values) if value is not None]
            setattr(self, _LISTS[field], distinct)
            values = list(map({value: i for i, value in enumerate(distinct)}.get, values))
        self.rows[field] = [ABSENT if value is None else value for value in values]

    def take(self, which: slice | np.ndarray) -> Plays:
        """Some of the rows, by slice, mask or indices."""
        rows = self.rows[which].copy()
        lists: dict[str, list[Any]] = {}
        for field, name in _LISTS.items():
            values, column = getattr(self, name), rows[field]
            if not values:
                lists[name] = []
            elif len(rows) * 8 < len(values) and field not in _OPTIONAL:
                lists[name] = [values[i] for i in column.tolist()]
                column[:] = np.arange(len(rows))
            else:
                used = np.zeros(len(values) + 1, bool)  # the last place stands for ABSENT
                used[column] = True
                lists[name] = [values[i] for i in np.flatnonzero(used[:-1]).tolist()]
                renumbered = np.cumsum(used) - 1
                renumbered[ABSENT] = ABSENT
                column[:] = renumbered[column]
        return Plays(rows, **lists)

    def messages(self) -> Iterator[Play]:
        for row in self.rows.tolist():
            at, user, mention, session, source, listed, sent, ms, duration, *flags = row
            skipped, shuffle, auto = flags
            track_id, artist, title, album, uri = self.mentions[mention]
            yield Play(
                user=self.users[user],
                played_at=at,
                track_id=track_id,
                artist=artist,
                title=title,
                album=album,
                uri=uri,
                ms_played=None if ms == ABSENT else ms,
                duration_ms=None if duration == ABSENT else duration,
                skipped=None if skipped == ABSENT else bool(skipped),
                autoplay=bool(auto) or None,
                shuffle=None if shuffle == ABSENT else bool(shuffle),
                session=None if session == ABSENT else self.sessions[session],
                source=None if source == ABSENT else self.sources[source],
                list_id=None if listed == ABSENT else self.list_ids[listed],
                listener_sent_us=None if sent == ABSENT else sent,
            )


Batch = list[Plays | Fact]
# Each batch looks its names up again, so an import goes in large ones.
BATCH_ROWS = 250_000


def batch_of(messages: Sequence[Message]) -> Batch:
    """Checked messages as a batch, in the same order."""
    batch: Batch = []
    for kind, run in groupby(messages, type):
        if kind is Play:
            batch.append(Plays.of(cast(list[Play], list(run))))
        else:
            batch.extend(cast(Iterable[Fact], run))
    return batch


def size_of(part: Plays | Fact) -> int:
    """How many messages it is."""
    return len(part) if isinstance(part, Plays) else 1


def messages_of(batch: Batch) -> Iterator[Message]:
    for part in batch:
        if isinstance(part, Plays):
            yield from part.messages()
        else:
            yield part


class _StoredPlays(Struct, tag="plays-3"):
    rows: bytes
    users: list[str]
    mentions: list[Mention]
    sessions: list[str]
    sources: list[str]
    list_ids: list[str]


_decode = msgspec.msgpack.Decoder(list[_StoredPlays | Fact]).decode


def pack(batch: Batch) -> bytes:
    """A batch as a self-contained block."""
    return msgspec.msgpack.encode(
        [
            _StoredPlays(part.rows.tobytes(), *msgspec.structs.astuple(part)[1:])
            if isinstance(part, Plays)
            else part
            for part in batch
        ]
    )


def unpack(block: bytes) -> Batch:
    return [
        Plays(np.frombuffer(part.rows, PLAY_ROW).copy(), *msgspec.structs.astuple(part)[1:])
        if isinstance(part, _StoredPlays)
        else part
        for part in _decode(block)
    ]
