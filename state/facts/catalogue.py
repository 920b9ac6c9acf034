"""Tracks: their ids, and what the log says of them."""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np

from state.facts import reports
from state.facts.artists import Artists
from state.facts.batch import Mention
from state.facts.change_log import ChangeLog
from state.facts.declarations import Declarations
from state.facts.descriptions import metadata_of
from state.facts.lookup import Lookup, enter, items_in, leave
from state.facts.names import fold, named_id, song_hash, stable_hash, track_id_of
from state.facts.namesakes import Namesakes
from state.facts.pool import Pool
from state.facts.spellings import Spellings
from state.facts.tags import assign_tagsets
from state.kernel import Array
from state.records import TrackRecord
from state.steps import Job, Steps
from state.tables import ARTISTS, FROM_LISTENER, NONE, TRACKS, Tables
from topics.messages import Tagging, Track

# As in a reply: track_id, artist, title, album, uri, location.
Details = tuple[str, str | None, str | None, str | None, str | None, str | None]
_NEWEST_SIGHTING = 1 << 62
# Describing a track takes about as long as storing this many plays.
_PLAYS_A_TRACK = 8


class _Description(NamedTuple):
    artist: int
    song: int
    offered: bool
    available: bool
    private: bool
    declared: bool
    regions: int
    tagset: int


class Catalogue:
    """A track exists while a report mentions it or a `track` message declares it."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        # What is stored. A place is an internal id; None is one that is no longer used.
        self.details: list[Details | None] = []
        self.declarations, self.spellings = Declarations(tables), Spellings(tables)
        self.changes = ChangeLog()
        self.artists = Artists(tables, self.declarations.tagsets, self.changes)
        self._pools = {kind: Pool(tables, kind) for kind in ("tracks", "artists")}
        self.named = Namesakes(self.details)
        # What `reindex` derives.
        self.track_lookup = Lookup()  # as `track_ids`, for many at once
        self.track_ids: dict[str, int] = {}
        # What `settle` has yet to look at.
        self._outdated: set[int] = set()
        self._undescribed: dict[str, None] = {}  # new tracks, which get their ids with their rows
        self._settled_mentions = 0

    def reindex(self) -> None:
        self.spellings.reindex()
        self.track_ids = {it[0]: i for i, it in enumerate(self.details) if it is not None}
        self.track_lookup.put(list(self.track_ids), self.track_ids.values())
        self.artists.reindex()
        for track in self.track_ids.values():
            if name := self._name_of(track):
                self.named.add(name, track)
        self._settled_mentions = len(self.spellings.mentions)
        self._pools["tracks"].keep_only(items_in(self._tables.lookups[TRACKS]))
        self._pools["artists"].keep_only(items_in(self._tables.lookups[ARTISTS]))

    @property
    def track_count(self) -> int:
        return self._tables.lookup_counts.item(TRACKS)

    def track_named(self, track_id: str) -> int:
        """The track with this id, or NONE."""
        return self.track_ids.get(track_id, NONE)

    def details_of(self, tracks: Array[int]) -> list[Details | None]:
        """None for a row that is lent or free."""
        return list(map(self.details.__getitem__, tracks.tolist()))

    def lend(self, kind: str, count: int) -> np.ndarray:
        """Blank rows of "tracks" or "artists" that nothing finds. A restore frees them."""
        ids = self._pools[kind].take(count)
        names: list[Any] = self.details if kind == "tracks" else self.artists.names
        names += [None] * (self._tables.length(kind) - len(names))
        return ids

    def take_back(self, kind: str, ids: np.ndarray) -> None:
        self._pools[kind].give(ids)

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
        if self.declarations.tracks.get(track_id) == message:
            return False
        self.declarations.put_track(track_id, message)
        self._review_id(track_id)
        if track_id not in self.track_ids:
            self._undescribed[track_id] = None
        return True

    def tag(self, key: str, message: Tagging) -> bool:
        if self.declarations.taggings.get(key) == message:
            return False
        self.declarations.put_tagging(key, message)
        kind, _, name = key.partition(":")
        if kind == "track":
            self._review_id(name)
        elif name in self.artists.ids:
            self.artists.retag(name)
            self._outdated.update(self.artists.tracks_of(name))
        return True

    def settle(self, changed: Array[int], step: int) -> Steps:
        """Bring the metadata up to date with the messages, and with these mentions' reports."""
        if len(changed) or len(self.spellings.mentions) > self._settled_mentions:
            new = np.arange(self._settled_mentions, len(self.spellings.mentions))
            mentions = np.union1d(changed, new)
            self._settled_mentions += len(new)
            for start in range(0, len(mentions), step):
                self._outdated.update(self.spellings.review(mentions[start : start + step]))
                yield
        step = step // _PLAYS_A_TRACK + 1
        while self._undescribed:
            count = min(len(self._undescribed), step)
            self._describe([self._track(self._undescribed.popitem()[0]) for _ in range(count)])
            yield
        while self._outdated:
            count = min(len(self._outdated), step)
            self._describe([self._outdated.pop() for _ in range(count)])
            yield

    def _review_id(self, track_id: str) -> None:
        self._outdated.update(self.named[track_id])
        if track_id in self.track_ids:
            self._outdated.add(self.track_ids[track_id])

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

    def _description(self, track: int) -> _Description:
        """Also sets its details, and its place among its namesakes."""
        track_id, sightings = cast(Details, self.details[track])[0], self.spellings.leading(track)
        own = self.declarations.tracks.get(track_id)
        artist, title, album, uri = metadata_of(own, sightings)
        by, called = fold(artist) if artist else "", fold(title) if title else ""
        name = named_id(by, called) if artist and title else None
        reported = bool(sightings) and sightings[0][0] < FROM_LISTENER
        self._rename(track, name, sightings[0][0] if sightings and not (own or reported) else 0)
        terms = self.declarations.terms_of(track_id, name, by)
        private = (
            name is not None
            and not reported
            and self.named.overshadow(track, name, self.declarations)
        )
        self.details[track] = track_id, artist, title, album, uri, terms.location
        return _Description(
            self.artists.intern(by),
            song_hash(track_id, by, called),
            terms.available and (bool(sightings) or (own is not None and not private)),
            terms.available,
            private,
            terms.declared,
            terms.regions,
            terms.tagset,
        )

    def _rename(self, track: int, new: str | None, since: int) -> None:
        """Move a track among its namesakes, and look again at those that it may overshadow."""
        old, from_listeners = self._name_of(track), self.named.from_listeners
        moves = self.named.move(track, old, new, since)
        if self.declarations.tracks or from_listeners:
            for name in filter(None, {old, new}):
                if leaders := [it for it in self.named[name][:2] if it != track]:
                    self._outdated.update(leaders if moves else ())
                    by_name = self.track_ids.get(name, track)
                    if by_name != track and (moves or by_name in from_listeners):
                        self._outdated.add(by_name)

    def _describe(self, tracks: list[int]) -> None:
        if not tracks:
            return
        tables = self._tables
        known = tables.length("tracks")
        self._add_rows()
        columns: Any = _Description._make(zip(*map(self._description, tracks), strict=True))
        ids = np.array(tracks)
        tables.track_versions[ids] += 1
        before, regions_before = tables.tracks[ids], tables.track_regions[ids]
        changed = (ids >= known) | (regions_before != columns.regions)
        for field in ("artist", "available", "declared"):
            changed |= before[field] != getattr(columns, field)
        self.changes.add(before["tiebreak"][changed])
        for field in ("song", "offered", "available", "private", "declared"):
            tables.tracks[field][ids] = getattr(columns, field)
        tables.track_regions[ids] = columns.regions
        tables.tracks["regional"][ids] = tables.track_regions[ids] > 0
        assign_tagsets(tables, ids, np.array(columns.tagset))
        old_artists, artists = tables.tracks["artist"][ids], np.array(columns.artist)
        moved = old_artists != artists
        if moved.any():
            reports.set_artists(tables, ids[moved], artists[moved])
        self._release(tracks)
        self.artists.release(old_artists[moved].tolist())

    def _add_rows(self) -> None:
        tables, first = self._tables, self._tables.length("tracks")
        tables.extend("tracks", len(self.details))
        added = cast(list[Details], self.details[first:])
        self.track_lookup.put([details[0] for details in added], range(first, len(self.details)))
        tables.tracks["tiebreak"][first:] = [stable_hash(details[0]) for details in added]
        tables.tracks["artist"][first:] = tables.track_tagset[first:] = NONE
        enter(tables, TRACKS, np.arange(first, len(self.details), dtype=np.int64))

    def _release(self, tracks: Iterable[int]) -> None:
        """Erase the names that no fact holds any more."""
        tables = self._tables
        bare = ((it, cast(Details, self.details[it])[0]) for it in filter(self._is_bare, tracks))
        gone = {track: name for track, name in bare if name not in self.declarations.tracks}
        if gone:
            for track, track_id in gone.items():
                del self.track_ids[track_id]
                self.details[track] = None
                self._outdated.discard(track)
            ids, nothing = np.array(list(gone)), np.full(len(gone), NONE)
            self.track_lookup.put(list(gone.values()), nothing)
            assign_tagsets(tables, ids, nothing)
            leave(tables, TRACKS, ids)
            self.changes.add(tables.tracks["tiebreak"][ids])
            tables.tracks[ids] = np.zeros((), TrackRecord)
            tables.tracks["artist"][ids] = NONE
