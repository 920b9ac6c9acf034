"""Tracks and artists: their ids, and what the log says of them."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any, NamedTuple, cast
from zlib import crc32

import numpy as np

from state.facts import reports
from state.facts.batch import Mention, mention_of
from state.facts.descriptions import metadata_of, rights_of
from state.facts.lookup import Lookup
from state.facts.names import fold, named_id, song_of, stable_hash, track_id_of
from state.facts.namesakes import Namesakes
from state.facts.spellings import Spellings
from state.facts.tags import Tagsets, assign_tagsets
from state.runtime.object_addresses import Hints
from state.steps import Job, Steps
from state.tables import FROM_LISTENER, NONE, TRACK, Tables
from topics.messages import Tagging, Track

# As in a reply: track_id, artist, title, album, uri, location.
Details = tuple[str, str | None, str | None, str | None, str | None, str | None]
# What players write for a missing artist. Such tracks have nothing in common.
_NO_ARTIST = {"", "[unknown]", "<unknown>", "unknown artist", "[unknown artist]", "various artists"}
_NEWEST_SIGHTING = 1 << 62
# Describing a track takes about as long as storing this many plays.
_PLAYS_A_TRACK = 8


class _Description(NamedTuple):
    artist: int
    song: int
    offered: bool
    private: bool
    declared: bool
    regions: int
    tagset: int


def _short_hash(artist: str, text: str) -> int:
    return crc32(f"{artist}\n{text}".encode()) >> 1 or 1


def id_of(message: Track | Tagging) -> str:
    return track_id_of(*mention_of(message)[:3])


def tagging_key(message: Tagging) -> str:
    if message.track_id is None and not message.title:
        return "artist:" + fold(message.artist or "")
    return "track:" + id_of(message)


class Catalogue:
    """A track exists while a report mentions it or a `track` message declares it.

    A declaration or tags given by name also apply to tracks of that name that have an id.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.tagsets, self.spellings = Tagsets(tables), Spellings(tables)
        # What is stored. A place in a list is an internal id; None is one that is no longer used.
        self.details: list[Details | None] = []
        self.artists: list[str | None] = []
        self.region_sets: dict[tuple[str, ...], int] = {(): 0}
        self.declarations: dict[str, Track] = {}
        self.taggings: dict[str, Tagging] = {}
        # The first sighting of each track that only listeners' tokens have told of.
        self.from_listeners: dict[int, int] = {}
        # What `reindex` derives.
        self.track_lookup = Lookup()  # as `track_ids`, for many at once
        self.track_ids: dict[str, int] = {}
        self.artist_ids: dict[str, int] = {}
        # It holds these two, and not the catalogue, so that no cycle delays freeing the tables.
        from_listeners, details = self.from_listeners, cast(list[Details], self.details)
        self.named = Namesakes(lambda track: (from_listeners.get(track, 0), details[track][0]))
        self.hints = Hints()
        # What `settle` has yet to look at.
        self._outdated: set[int] = set()
        self._settled_mentions = 0

    def reindex(self) -> None:
        self.spellings.reindex()
        self.track_ids = {it[0]: i for i, it in enumerate(self.details) if it is not None}
        self.track_lookup.put(list(self.track_ids), self.track_ids.values())
        self.artist_ids = {it: i for i, it in enumerate(self.artists) if it is not None}
        for track in self.track_ids.values():
            if name := self._name_of(track):
                self.named.add(name, track)
        self._settled_mentions = len(self.spellings.mentions)
        self.hints.note(list(self.track_ids.values()), self.details)

    def intern(self, mentions: list[Mention], from_listener: bool, step: int) -> Job[np.ndarray]:
        """The ids of mentions. Store their reports, and then `settle`."""
        ids, missing = self.spellings.lookup.find(mentions)
        if missing:
            first, places = len(self.spellings.mentions), np.flatnonzero(ids == NONE).tolist()
            numbered: dict[Mention, int] = {}
            ids[places] = [
                numbered.setdefault(mentions[at], first + len(numbered)) for at in places
            ]
            new, step = list(numbered), step // _PLAYS_A_TRACK + 1
            for start in range(0, len(new), step):
                some, known = new[start : start + step], len(self.details)
                tracks = [self._track(track_id_of(*mention[:3])) for mention in some]
                self._outdated.update(it for it in tracks if it < known and self._is_bare(it))
                self.spellings.add(some, tracks, _NEWEST_SIGHTING * from_listener)
                # Knowing the artists now spares counting the plays twice.
                self._describe(list(range(self._tables.length("tracks"), len(self.details))))
                yield
        return ids

    def declare(self, track_id: str, message: Track) -> bool:
        if self.declarations.get(track_id) == message:
            return False
        self.declarations[track_id] = message
        self._track(track_id)
        self._retag(track_id)
        return True

    def tag(self, key: str, message: Tagging) -> bool:
        if self.taggings.get(key) == message:
            return False
        self.taggings[key] = message
        kind, _, name = key.partition(":")
        if kind == "track":
            self._retag(name)
            return True
        self.tagsets.put(key, message.tags)
        if name in self.artist_ids:
            self._tables.artist_tagset[self.artist_ids[name]] = self.tagsets.of(key)
            self._outdated.update(self.tracks_of(self.artist_ids[name]))
        return True

    def settle(self, mentions: np.ndarray, step: int) -> Steps:
        """Bring the metadata up to date with the messages, and with these mentions' reports."""
        if len(mentions) or len(self.spellings.mentions) > self._settled_mentions:
            new = np.arange(self._settled_mentions, len(self.spellings.mentions))
            mentions, self._settled_mentions = (
                np.union1d(mentions, new),
                len(self.spellings.mentions),
            )
            for start in range(0, len(mentions), step):
                self._outdated.update(self.spellings.review(mentions[start : start + step]))
                yield
        while self._outdated:
            count = min(len(self._outdated), step // _PLAYS_A_TRACK + 1)
            self._describe([self._outdated.pop() for _ in range(count)])
            yield

    def tracks_of(self, artist: int) -> list[int]:
        return self._tables.row("hits", artist)["item"].tolist()

    def _is_bare(self, track: int) -> bool:
        return not self.spellings.has_any(track)

    def _track(self, track_id: str) -> int:
        track = self.track_ids.setdefault(track_id, len(self.details))
        if track == len(self.details):
            self.details.append((track_id, None, None, None, None, None))
        return track

    def _name_of(self, track: int) -> str | None:
        _, artist, title, *_ = cast(Details, self.details[track])
        return track_id_of(None, artist, title) if artist and title else None

    def _retag(self, track_id: str) -> None:
        given = (self.declarations.get(track_id), self.taggings.get("track:" + track_id))
        self.tagsets.put(
            "track:" + track_id, next((it.tags for it in given if it and it.tags), None)
        )
        if track_id in self.track_ids:
            self._outdated.add(self.track_ids[track_id])
        self._outdated.update(self.named[track_id])

    def _artist(self, name: str) -> int:
        artist = self.artist_ids.setdefault(name, len(self.artists))
        if artist == len(self.artists):
            self.artists.append(name)
            self._tables.extend("artists", len(self.artists))
            self._tables.artists["tiebreak"][artist] = stable_hash(name)
            self._tables.artist_tagset[artist] = self.tagsets.of("artist:" + name)
        return artist

    def _description(self, track: int) -> _Description:
        """Also sets its details, and its place among its namesakes."""
        track_id, sightings = cast(Details, self.details[track])[0], self.spellings.leading(track)
        own = self.declarations.get(track_id)
        artist, title, album, uri = metadata_of(own, sightings)
        by, called = fold(artist) if artist else "", fold(title) if title else ""
        name = named_id(by, called) if artist and title else None
        reported = bool(sightings) and sightings[0][0] < FROM_LISTENER
        since = sightings[0][0] if sightings and not (own or reported) else 0
        self._rename(track, name, since)
        offered, private, regions, tagset = bool(own or sightings), False, 0, NONE
        declaration = None
        if self.declarations or self.tagsets.ids or since:
            by_name = self.declarations.get(twin := name or track_id)
            declaration = own or by_name
            available, places = rights_of(own, by_name)
            regions = self.region_sets.setdefault(places, len(self.region_sets))
            if name and not reported:
                private = self._is_overshadowed(track, name, track_id == twin)
            offered &= available and not (private and not sightings)
            keys = ["track:" + track_id, "track:" + twin] + ["artist:" + by] * (
                by not in _NO_ARTIST
            )
            tagset = next((it for it in map(self.tagsets.of, keys) if it != NONE), NONE)
        location = declaration.location if declaration else None
        self.details[track] = track_id, artist, title, album, uri, location
        return _Description(
            NONE if by in _NO_ARTIST else self._artist(by),
            _short_hash(by, song_of(called)) if name else _short_hash("", track_id),
            offered,
            private,
            declaration is not None,
            regions,
            tagset,
        )

    def _is_overshadowed(self, track: int, name: str, known_by_name: bool) -> bool:
        """Whether a namesake is offered in place of a track that no trusted report has."""
        namesakes = self.named[name]
        if not known_by_name:
            return track in self.from_listeners and namesakes[0] != track
        trusted = takewhile(lambda it: it not in self.from_listeners, namesakes)
        if track not in self.from_listeners:
            # A declaration by name only stands in for a track that nothing else has named.
            return any(it != track for it in trusted)
        # A play by name must not get round a takedown.
        ids = (cast(Details, self.details[it])[0] for it in trusted)
        return any(rights_of(self.declarations.get(it)) != (True, ()) for it in ids)

    def _rename(self, track: int, new: str | None, since: int) -> None:
        old = self._name_of(track)
        moves = old != new or since != self.from_listeners.get(track, 0)
        if moves:
            if old:
                self.named.remove(old, track)
            self.from_listeners.pop(track, None)
            if since:
                self.from_listeners[track] = since
            if new:
                self.named.add(new, track)
        if self.declarations or self.from_listeners:
            for name in filter(None, {old, new}):
                if others := [it for it in self.named[name][:2] if it != track]:
                    self._outdated.update(others if moves else ())
                    twin = self.track_ids.get(name, track)
                    if twin != track and (moves or twin in self.from_listeners):
                        self._outdated.add(twin)

    def _describe(self, tracks: list[int]) -> None:
        if not tracks:
            return
        tables = self._tables
        self._add_rows()
        columns: Any = _Description._make(zip(*map(self._description, tracks), strict=True))
        self.hints.note(tracks, self.details)
        ids = np.array(tracks)
        tables.track_versions[ids] += 1
        for field in ("song", "offered", "private", "declared"):
            tables.tracks[field][ids] = getattr(columns, field)
        tables.track_regions[ids] = columns.regions
        tables.tracks["regional"][ids] = tables.track_regions[ids] > 0
        assign_tagsets(tables, ids, np.array(columns.tagset))
        old_artists, artists = tables.tracks["artist"][ids], np.array(columns.artist)
        moved = old_artists != artists
        if moved.any():
            reports.set_artists(tables, ids[moved], artists[moved])
        self._release(tracks, old_artists[moved].tolist())

    def _add_rows(self) -> None:
        tables, first = self._tables, self._tables.length("tracks")
        tables.extend("tracks", len(self.details))
        added = cast(list[Details], self.details[first:])
        self.track_lookup.put([details[0] for details in added], range(first, len(self.details)))
        tables.tracks["tiebreak"][first:] = [stable_hash(details[0]) for details in added]
        tables.tracks["artist"][first:] = tables.track_tagset[first:] = NONE

    def _release(self, tracks: Iterable[int], artists: Iterable[int]) -> None:
        """Erase the names that no fact holds any more."""
        tables = self._tables
        names = {it: cast(Details, self.details[it])[0] for it in filter(self._is_bare, tracks)}
        if gone := {track: name for track, name in names.items() if name not in self.declarations}:
            for track, track_id in gone.items():
                del self.track_ids[track_id]
                self.details[track] = None
                self._outdated.discard(track)
            ids, nothing = np.array(list(gone)), np.full(len(gone), NONE)
            self.track_lookup.put(list(gone.values()), nothing)
            assign_tagsets(tables, ids, nothing)
            tables.tracks[ids] = np.zeros((), TRACK)
            tables.tracks["artist"][ids] = NONE
        for artist in set(artists) - {NONE}:
            if not tables.hits["size"][artist]:
                del self.artist_ids[cast(str, self.artists[artist])]
                self.artists[artist] = None
                tables.artists["tiebreak"][artist], tables.artist_tagset[artist] = 0, NONE
