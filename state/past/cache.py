"""The listeners who were asked for last. What it holds never changes an answer."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from state.facts.catalogue import Details
from state.facts.names import stable_hash, track_id_of
from state.facts.pool import Pool
from state.kernel import Array
from state.past import chapter, loading
from state.past.keys import listener_key
from state.past.own import NOBODY
from state.past.shelf import CHAPTER, OUTLINE
from state.tables import NONE, Tables

if TYPE_CHECKING:
    from state.state import State

DEFAULT_MB = 512
_MOST_PRELOADED, _SESSIONS_PRELOADED = 1000, 100_000
_ROWS = [name for name, it in Tables.fields.items() if it.per == "cached" and name != "cached"]
# Roughly what Python keeps for a listener and for a chapter, and the tables for a lent row.
_LISTENER_BYTES, _CHAPTER_BYTES, _LENT_BYTES, _DETAILS_BYTES = 2000, 120, 200, 400


@dataclass(slots=True)
class _Listener:
    row: int
    # How many of the catalogue's changes are known not to concern them.
    changes: int
    # The shards that were held when they were loaded.
    held: frozenset[int] | None
    # The tracks that only their past has, as `loading.Heard`, in order of their rows.
    lent: np.ndarray
    lent_artists: np.ndarray
    # Of each chapter: its outline's key, and where its mentions end.
    chapters: list[bytes]
    ends: np.ndarray
    size: int = 0
    mentions: dict[int, Any] = field(default_factory=dict)


class Cache:
    def __init__(self, state: State) -> None:
        self._state, self._tables = state, state.tables
        self.most_bytes = DEFAULT_MB << 20
        self.size = self.hits = self.misses = 0
        self._listeners: OrderedDict[str, _Listener] = OrderedDict()
        self._rows = Pool(state.tables, "cached")
        self._rows.take(1)

    def reindex(self) -> None:
        self._rows.keep_only(np.zeros(1, np.int64))

    def own(self, name: str | None) -> int:
        """A listener's row, which holds until the next change or call."""
        if name is None:
            return NOBODY
        state, listener = self._state, self._listeners.get(name)
        user = state.people.ids.get(name, NONE)
        if listener and self._is_current(listener, user):
            self.hits += 1
            self._listeners.move_to_end(name)
            return listener.row
        self.drop(name)
        has_past = state.horizon > 0 and state.past.has_past(name) and not state.past.lacks(name)
        if user == NONE and not has_past:
            return NOBODY
        self.misses += 1
        self._listeners[name] = listener = self._load(name, user, has_past)
        while self.size > self.most_bytes and len(self._listeners) > 1:
            self.drop(next(iter(self._listeners)))
        return listener.row

    def preload(self) -> None:
        """Load those who played last, so that a start's first requests do not queue behind that."""
        sessions, names = self._tables.sessions, self._state.people.names
        latest_first = sessions["owner"][np.argsort(sessions["end"])[::-1][:_SESSIONS_PRELOADED]]
        for user in list(dict.fromkeys(latest_first.tolist()))[:_MOST_PRELOADED]:
            if self.size >= self.most_bytes // 2:
                break
            self.own(names[user])
        self.hits = self.misses = 0

    def _is_current(self, listener: _Listener, user: int) -> bool:
        log = self._state.catalogue.changes
        if listener.held is not self._state.past.held:
            return False
        if listener.changes != log.count and listener.chapters:
            changed, listener.changes = log.since(listener.changes), log.count
            if changed is None or loading.has_any_name(self._tables, listener.row, changed):
                return False
        return loading.follow_window(self._tables, listener.row, user)

    def drop(self, name: str) -> None:
        if listener := self._listeners.pop(name, None):
            self.size -= listener.size
            self._rows.give(np.array([listener.row]))
            self._state.catalogue.take_back("tracks", listener.lent["row"])
            self._state.catalogue.take_back("artists", listener.lent_artists)

    def _load(self, name: str, user: int, has_past: bool) -> _Listener:
        tables, catalogue = self._tables, self._state.catalogue
        found = dict(self._state.past.shelf.of(OUTLINE, listener_key(name)) if has_past else ())
        outlines = np.frombuffer(bytearray().join(found.values()), np.uint8)
        row, ends = self._rows.take(1).item(), np.fromiter(map(len, found.values()), np.int64)
        heard, track_count, artist_count = loading.read_outlines(tables, row, user, outlines, ends)
        lacking = np.flatnonzero(heard["row"] == NONE)
        tracks = np.sort(catalogue.lend("tracks", track_count))
        artists = catalogue.lend("artists", artist_count)
        loading.count_past(tables, row, heard, tracks, artists)
        listener = _Listener(
            row,
            catalogue.changes.count,
            self._state.past.held,
            np.take(heard, lacking),
            artists,
            list(found),
            ends,
        )
        rows = sum(getattr(tables, it).size(row) * Tables.fields[it].item.itemsize for it in _ROWS)
        others = len(found) * _CHAPTER_BYTES + (track_count + artist_count) * _LENT_BYTES
        self._grow(listener, _LISTENER_BYTES + rows + rows // 4 + others)
        return listener

    def _grow(self, listener: _Listener, size: int) -> None:
        listener.size += size
        self.size += size

    # These are for nobody, or for a listener whom `own` has just found in the cache.

    def lent_tracks(self, name: str | None, field: str, text: str) -> np.ndarray:
        """As `loading.Heard`: those whose "track", "artist" or "name" is the hash of a text."""
        if name is not None and len(self._listeners[name].lent):
            listener, hashed = self._listeners[name], stable_hash(text)
            if loading.has_any_name(self._tables, listener.row, np.array([hashed])):
                return listener.lent[listener.lent[field] == hashed]
        return _NO_TRACKS

    def details_of(self, name: str | None, tracks: Array[int]) -> list[Any]:
        """The catalogue's details, and for lent tracks the listener's own."""
        details = self._state.catalogue.details_of(tracks)
        if None in details and name is not None:
            listener = self._listeners[name]
            for at, track in enumerate(tracks.tolist()):
                details[at] = details[at] or self._lent_details(listener, track)
        return details

    def _lent_details(self, listener: _Listener, track: int) -> Any:
        if track not in listener.mentions:
            place = int(listener.lent["mention"][listener.lent["row"].searchsorted(track)])
            number = listener.ends.searchsorted(place, "right")
            stored: Any = self._state.past.shelf.get(CHAPTER + listener.chapters[number][1:])
            mention = chapter.decode(stored).mentions[place - listener.ends[number]]
            listener.mentions[track] = (
                track_id_of(*mention[:3]),
                *(it or None for it in mention[1:]),
            )
            self._grow(listener, _DETAILS_BYTES)
        details, location = listener.mentions[track], None
        if self._tables.tracks["declared"][track]:
            catalogue = self._state.catalogue
            by_name = catalogue.track_named(track_id_of(None, *details[1:3]))
            location = cast(Details, catalogue.details_of(np.array([by_name]))[0])[-1]
        return *details, location


_NO_TRACKS = np.zeros(0, loading.Heard)
