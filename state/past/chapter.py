"""A chapter is some whole seconds of one listener's plays, with names in place of ids.

Its outline is the little of it that a request needs, as numbers alone.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from state.derived.sessions import first_at
from state.facts.batch import ABSENT, Mention, Plays
from state.facts.blake import stable_hashes
from state.facts.ingest import read_report
from state.facts.names import NO_ARTIST, album_hash, song_hash
from state.facts.naming import Naming
from state.facts.packing import gather
from state.facts.reports import named_plays, places_of_plays
from state.kernel import Array, Record, i4, i8, kernel, routine, u1, u4, zeros
from state.records import ArrivedPlay, Names
from state.tables import MENTIONS, Tables

if TYPE_CHECKING:
    from state.state import State

CHAPTER_PLAYS = 500


class Chapter(msgspec.Struct, array_like=True, gc=False):
    user: str
    # ArrivedPlay records: so many reports, and then their resends. They index the two lists.
    rows: bytes
    reports: int
    mentions: list[Mention]
    sources: list[str]


class OutlinedPlay(Record):
    time: u4
    mention: i4
    source: i4  # a hash
    nature: u1
    autoplay: bool
    flags: u1
    label: u1  # 1 if it names its session


class Cut(NamedTuple):
    """A chapter as it is stored. An outline is its count of plays, those plays, and their Names."""

    user: str
    first: int
    last: int
    reports: int
    outline: bytes
    chapter: bytes


class _Extent(Record):
    """Of a chapter. Its rows, mentions and sources start where those of the one before stop."""

    user: i8
    first: i8
    last: i8
    reports: i8
    rows: i8
    mentions: i8
    sources: i8


_encode, decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Chapter).decode
_COUNT_BYTES, _PLAY_BYTES = 8, OutlinedPlay.dtype.itemsize


@routine
def _number(item: int, marks: Array[int], items: Array[int], first: int, size: int) -> int:
    """List an item once for a chapter whose items are `items[first:size]`. Returns the new size."""
    if not marks[item]:
        items[size], marks[item] = item, size - first + 1
        return size + 1
    return size


@kernel
def _gather(tables: Tables, users: Array[int], stops: Array[int]) -> tuple:
    """Each user's plays before a time, in chapters."""
    room = chapters = 0
    for at, user in enumerate(users):
        first, stop = places_of_plays(tables, user, 0, stops[at] - 1, 1 << 40)
        room += stop - first + first_at(tables.resends[user], stops[at])
        chapters += (stop - first) // CHAPTER_PLAYS + 1
    plays, outline = zeros(room, ArrivedPlay), zeros(room, OutlinedPlay)
    mentions, sources, extents = zeros(room, i8), zeros(room, i4), zeros(chapters + 1, _Extent)
    count = 0
    for at, user in enumerate(users):
        first, stop = places_of_plays(tables, user, 0, stops[at] - 1, CHAPTER_PLAYS)
        while first < stop:
            before, extent, timeline = extents[count], extents[count + 1], tables.timeline[user]
            extent.user, extent.reports = user, stop - first
            extent.first, extent.last = timeline[first].time, timeline[stop - 1].time
            size = before.rows
            for place in range(first, stop):
                read_report(tables, user, place, plays[size])
                outline[size].nature, outline[size].flags = (
                    timeline[place].nature,
                    timeline[place].flags,
                )
                size += 1
            resends = tables.resends[user]
            for resend in resends[
                first_at(resends, extent.first) : first_at(resends, extent.last + 1)
            ]:
                plays[size] = resend
                size += 1
            extent.rows, extent.mentions, extent.sources = size, before.mentions, before.sources
            for row in range(before.rows, size):
                play, outlined = plays[row], outline[row]
                marks = tables.mention_marks
                extent.mentions = _number(
                    play.mention, marks, mentions, before.mentions, extent.mentions
                )
                outlined.mention = play.mention = marks[play.mention] - 1
                outlined.time, outlined.autoplay, outlined.label = (
                    play.time,
                    play.autoplay,
                    play.label != 0,
                )
                outlined.source = play.source
                if play.source != ABSENT:
                    marks = tables.source_marks
                    extent.sources = _number(
                        play.source, marks, sources, before.sources, extent.sources
                    )
                    play.source = marks[play.source] - 1
            for mention in mentions[before.mentions : extent.mentions]:
                tables.mention_marks[mention] = 0
            for source in sources[before.sources : extent.sources]:
                tables.source_marks[source] = 0
            count += 1
            first, stop = places_of_plays(
                tables, user, extent.last + 1, stops[at] - 1, CHAPTER_PLAYS
            )
    last = extents[count]
    return extents[: count + 1], plays, outline, mentions[: last.mentions], sources[: last.sources]


def _names_of(mentions: list[Mention]) -> np.ndarray:
    given, artists, titles, albums, _ = zip(*mentions, strict=True)
    naming = Naming.of([it or "" for it in artists], [it or "" for it in titles])
    ids = [own or named for own, named in zip(given, naming.ids, strict=True)]
    names = np.zeros(len(mentions), Names)
    names["track"] = stable_hashes(ids)
    names["artist"] = stable_hashes(naming.artists) * [it not in NO_ARTIST for it in naming.artists]
    names["name"] = stable_hashes(naming.ids) * [bool(it[1] and it[2]) for it in mentions]
    names["song"] = list(map(song_hash, ids, naming.artists, naming.titles))
    names["album"] = list(map(album_hash, naming.artists, albums))
    return names


def cut(state: State, users: np.ndarray, stops: np.ndarray) -> Iterator[Cut]:
    """Copy each user's plays from before a time."""
    tables, people = state.tables, state.people
    extents, plays, outline, mentions, sources = _gather(tables, users, stops)
    if len(new := mentions[tables.mention_names["track"][mentions] == 0]):
        new = np.unique(new)
        tables.mention_names[new] = _names_of(state.catalogue.spellings.spelled(new))
    if len(sources):
        used, given = np.unique(sources), outline["source"] != ABSENT
        hashes = [crc32(str(people.sources[it]).encode()) >> 1 for it in used.tolist()]
        outline["source"][given] = np.array(hashes)[used.searchsorted(outline["source"][given])]
    sources = [people.sources[it] for it in sources.tolist()]
    rows, outlined, names = (
        it.view((np.void, it.itemsize)).data
        for it in (plays, outline, np.take(tables.mention_names, mentions))
    )
    row = mention = source = 0
    for extent in extents[1:].tolist():
        user, first, last, reports, rows_stop, mentions_stop, sources_stop = extent
        name = str(people.names[user])
        parts = (
            reports.to_bytes(_COUNT_BYTES, "little"),
            outlined[row : row + reports],
            names[mention:mentions_stop],
        )
        # The catalogue has them in msgpack already.
        spelled: Any = msgspec.Raw(gather(tables, MENTIONS, mentions[mention:mentions_stop], False))
        chapter = Chapter(name, rows[row:rows_stop], reports, spelled, sources[source:sources_stop])
        yield Cut(name, first, last, reports, b"".join(parts), _encode(chapter))
        row, mention, source = rows_stop, mentions_stop, sources_stop


def without(stored: bytes, erases: Callable[[str, np.ndarray], np.ndarray]) -> bytes | None:
    """A chapter less the plays that `erases` picks by user and stamps. None if none is left."""
    chapter = decode(stored)
    rows = np.frombuffer(chapter.rows, ArrivedPlay)
    if not (erased := erases(chapter.user, rows["stamp"])).any():
        return stored
    return None if erased.all() else _part(chapter, ~erased)


def in_pieces(stored: bytes, most_bytes: int) -> list[bytes]:
    """Smaller chapters that give the same past when they are adopted."""
    if len(stored) <= most_bytes:
        return [stored]
    whole = decode(stored)
    places = np.arange(len(whole.rows) // ArrivedPlay.dtype.itemsize)
    halves = (_part(whole, half) for half in np.array_split(places, 2))
    return [piece for half in halves for piece in in_pieces(half, most_bytes)]


def _part(chapter: Chapter, which: np.ndarray) -> bytes:
    raw = np.frombuffer(chapter.rows, (np.void, ArrivedPlay.dtype.itemsize))
    rows = raw[which].view(ArrivedPlay)
    used = set(rows["mention"].tolist()), set(rows["source"].tolist())
    mentions = [it if at in used[0] else (None,) * 5 for at, it in enumerate(chapter.mentions)]
    sources = [it * (at in used[1]) for at, it in enumerate(chapter.sources)]
    # A resend may now be the only report of its play.
    return _encode(Chapter(chapter.user, rows.tobytes(), len(rows), mentions, sources))


@routine
def contents_of(outline: np.ndarray) -> tuple[Array[OutlinedPlay], Array[Names]]:
    middle = _COUNT_BYTES + outline[:_COUNT_BYTES].view(np.int64)[0] * _PLAY_BYTES
    return outline[_COUNT_BYTES:middle].view(OutlinedPlay), outline[middle:].view(Names)


def times_in(outline: bytes) -> np.ndarray:
    count = int.from_bytes(outline[:_COUNT_BYTES], "little")
    return np.frombuffer(outline, OutlinedPlay, count, _COUNT_BYTES)["time"]


def plays_of(chapters: Iterable[bytes], with_resends: bool = True) -> tuple[Plays, np.ndarray]:
    """The plays of one or more chapters and their stamps, by time and then by stamp."""
    users: list[str] = []
    mentions: list[Mention] = []
    sources: list[str] = []
    rows, starts = [], []
    for chapter in map(decode, chapters):
        size = len(chapter.rows) if with_resends else chapter.reports * ArrivedPlay.dtype.itemsize
        rows.append(chapter.rows[:size])
        starts.append((len(users), len(mentions), len(sources)))
        users.append(chapter.user)
        mentions += chapter.mentions
        sources += chapter.sources
    plays = np.frombuffer(bytearray().join(rows), ArrivedPlay)
    sizes = [len(it) // plays.itemsize for it in rows]
    owners, first_mentions, first_sources = np.repeat(starts, sizes, axis=0).T
    plays["mention"] += first_mentions
    plays["source"] += first_sources * (plays["source"] != ABSENT)
    order = np.lexsort((plays["stamp"], plays["time"]))
    plays = plays[order]
    spelled = lambda ids: [mentions[it] for it in ids.tolist()]  # noqa: E731
    return named_plays(plays, owners[order], users, spelled, sources), plays["stamp"].copy()
