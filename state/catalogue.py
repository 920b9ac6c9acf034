"""Tracks and artists: their ids, and what the log says of them."""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast
from zlib import crc32

import numpy as np

from state import reports
from state.batch import Mention, mention_of
from state.hints import Hints
from state.ingest import refresh_earliest, take_changed_mentions
from state.lookup import Lookup
from state.names import fold, named_id, song_of, stable_hash, track_id_of
from state.tables import NONE, TRACK, Tables
from state.tags import Tagsets, assign_tagsets
from topics.messages import Tagging, Track

# As in a reply: track_id, artist, title, album, uri, location.
Details = tuple[str, str | None, str | None, str | None, str | None, str | None]
Name = tuple[str, str]  # folded artist and title

# What players write for a missing artist. Such tracks have nothing in common.
_NO_ARTIST = {"", "[unknown]", "<unknown>", "unknown artist", "[unknown artist]", "various artists"}


class _Description(NamedTuple):
    details: Details
    name: Name | None
    artist: int
    song: int
    offered: bool
    declared: bool
    regions: int
    tagset: int


def _short_hash(artist: str, text: str) -> int:
    return crc32(f"{artist}\n{text}".encode()) >> 1 or 1


class Catalogue:
    """A track exists while a report mentions it or a `track` message declares it.

    Each field of its metadata comes from its declaration, else from its earliest report that has
    one. A declaration or tags given by name also apply to tracks of that name that have an id.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.tagsets = Tagsets(tables)
        # What is stored. A place in a list is an internal id; None is one that is no longer used.
        self.mentions: list[Mention | None] = []
        self.details: list[Details | None] = []
        self.artists: list[str | None] = []
        self.region_sets: dict[tuple[str, ...], int] = {(): 0}
        self.declarations: dict[str, Track] = {}
        self.taggings: dict[str, Tagging] = {}
        # What `reindex` derives.
        self._mention_lookup = Lookup()
        self.track_lookup = Lookup()  # as `track_ids`, for many at once
        self.track_ids: dict[str, int] = {}
        self.artist_ids: dict[str, int] = {}
        self.named: dict[Name, tuple[int, ...]] = {}
        self.hints = Hints()
        self._mentions_of: list[tuple[int, ...]] = []
        # What `settle` has yet to look at.
        self._new_tracks: list[int] = []
        self._outdated: set[int] = set()
        self._new_mentions = 0
        # It rises whenever `details` may have changed.
        self.version = 0

    def reindex(self) -> None:
        mentions = [i for i, it in enumerate(self.mentions) if it is not None]
        self._mention_lookup.put(list(filter(None, self.mentions)), mentions)
        self.track_ids = {it[0]: i for i, it in enumerate(self.details) if it is not None}
        self.track_lookup.put(list(self.track_ids), self.track_ids.values())
        self.artist_ids = {it: i for i, it in enumerate(self.artists) if it is not None}
        self._mentions_of = [()] * len(self.details)
        tracks = self._tables.mentions["track"].tolist()
        for mention in mentions:
            self._mentions_of[tracks[mention]] += (mention,)
        for track in self.track_ids.values():
            if name := self._name_of(track):
                self.named[name] = (*self.named.get(name, ()), track)
        self._new_mentions = len(self.mentions)
        self.hints.note(list(self.track_ids.values()), self.details)

    def intern(self, mentions: list[Mention]) -> np.ndarray:
        """The ids of mentions. Store their reports, and then `settle`."""
        ids, missing = self._mention_lookup.find(mentions)
        if missing:
            first, places = len(self.mentions), np.flatnonzero(ids == NONE).tolist()
            new: dict[Mention, int] = {}
            ids[places] = [new.setdefault(mentions[at], first + len(new)) for at in places]
            self._mention_lookup.put(list(new), new.values())
            tracks = list(map(self._add_mention, new))
            self._tables.extend("mentions", len(self.mentions))
            self._tables.mentions["track"][first:] = tracks
            # Knowing the artists now spares counting the plays twice.
            self._describe(self._new_tracks)
            self._new_tracks = []
        return ids

    def declare(self, message: Track) -> bool:
        track_id = track_id_of(*mention_of(message)[:3])
        if self.declarations.get(track_id) == message:
            return False
        self.declarations[track_id] = message
        self._outdated.add(self._track(track_id))
        self._retag(track_id, message)
        return True

    def tag(self, message: Tagging) -> bool:
        of_artist = message.track_id is None and not message.title
        name = fold(message.artist or "") if of_artist else track_id_of(*mention_of(message)[:3])
        key = ("artist:" if of_artist else "track:") + name
        if self.taggings.get(key) == message:
            return False
        self.taggings[key] = message
        if not of_artist:
            self._retag(name, message)
            return True
        self.tagsets.put(key, message.tags)
        if name in self.artist_ids:
            self._tables.artist_tagset[self.artist_ids[name]] = self.tagsets.of(key)
            self._outdated.update(self.tracks_of(self.artist_ids[name]))
        return True

    def settle(self) -> None:
        """Bring the metadata up to date with the reports and messages so far."""
        tables = self._tables
        if len(self.mentions) > self._new_mentions or tables.changed_mentions["size"][0]:
            fresh = tables.mentions["reports"][self._new_mentions :]
            unused = (np.flatnonzero(fresh == 0) + self._new_mentions).tolist()
            self._new_mentions = len(self.mentions)
            for mention in {*unused, *take_changed_mentions(tables).tolist()}:
                self._review(mention)
        self._new_tracks = []
        while self._outdated:
            tracks, self._outdated = sorted(self._outdated), set()
            self._describe(tracks)

    def tracks_of(self, artist: int) -> list[int]:
        return self._tables.row("hits", artist)["item"].tolist()

    def artist_name(self, artist: int) -> str:
        """As its most heard track spells it."""
        return str(cast(Details, self.details[self.tracks_of(artist)[0]])[1])

    def _add_mention(self, mention: Mention) -> int:
        """Returns its track."""
        track = self._track(track_id := track_id_of(*mention[:3]))
        if self._mentions_of[track] or track_id in self.declarations:
            self._outdated.add(track)
        self._mentions_of[track] += (len(self.mentions),)
        self.mentions.append(mention)
        return track

    def _track(self, track_id: str) -> int:
        track = self.track_ids.setdefault(track_id, len(self.details))
        if track == len(self.details):
            self.details.append((track_id, None, None, None, None, None))
            self._mentions_of.append(())
            self._new_tracks.append(track)
        return track

    def _name_of(self, track: int) -> Name | None:
        _, artist, title, *_ = cast(Details, self.details[track])
        return (fold(artist), fold(title)) if artist and title else None

    def _retag(self, track_id: str, message: Track | Tagging) -> None:
        given = (self.declarations.get(track_id), self.taggings.get("track:" + track_id))
        self.tagsets.put(
            "track:" + track_id, next((it.tags for it in given if it and it.tags), None)
        )
        if track_id in self.track_ids:
            self._outdated.add(self.track_ids[track_id])
        if message.artist and message.title:
            self._outdated.update(self.named.get((fold(message.artist), fold(message.title)), ()))

    def _review(self, mention: int) -> None:
        about = self._tables.mentions[mention]
        track = int(about["track"])
        if about["reports"] == 0:
            self._mention_lookup.put([self.mentions[mention]], [NONE])
            self.mentions[mention] = None
            self._mentions_of[track] = tuple(it for it in self._mentions_of[track] if it != mention)
            about["earliest"] = about["stale"] = 0
        elif len(self._mentions_of[track]) == 1:
            return
        self._outdated.add(track)

    def _mentions_by_age(self, track: int) -> list[Any]:
        ids = self._mentions_of[track]
        if len(ids) < 2:
            return [self.mentions[mention] for mention in ids]
        about = self._tables.mentions
        if about["stale"][list(ids)].any():
            refresh_earliest(self._tables)
        spelled = zip(
            about["earliest"][list(ids)].tolist(), map(self.mentions.__getitem__, ids), strict=True
        )
        return [mention for _, mention in sorted(spelled, key=lambda it: (it[0], repr(it[1])))]

    def _artist(self, name: str) -> int:
        artist = self.artist_ids.setdefault(name, len(self.artists))
        if artist == len(self.artists):
            self.artists.append(name)
            self._tables.extend("artists", len(self.artists))
            self._tables.artists["tiebreak"][artist] = stable_hash(name)
            self._tables.artist_tagset[artist] = self.tagsets.of("artist:" + name)
        return artist

    def _description(self, track: int, track_id: str) -> _Description:
        sources = self._mentions_by_age(track)
        declaration = self.declarations.get(track_id)
        if declaration:
            sources.insert(0, mention_of(declaration))
        if len(sources) == 1:
            _, artist, title, album, uri = sources[0]
        else:
            artist, title, album, uri = (
                next((it[field] for it in sources if it[field]), None) for field in range(1, 5)
            )
        by = fold(artist) if artist else ""
        name = (by, fold(title)) if artist and title else None
        tagset = NONE
        if self.declarations or self.tagsets.ids:
            twin = named_id(*name) if name else track_id
            declaration = declaration or self.declarations.get(twin)
            keys = ("track:" + track_id, "track:" + twin, "artist:" + by)
            tagset = next((it for it in map(self.tagsets.of, keys) if it != NONE), NONE)
        offered, regions, location = bool(sources), 0, None
        if declaration:
            # A declaration by name only stands in for a track that nothing else has named.
            stands_in = declaration.track_id is None and not self._mentions_of[track]
            if declaration.available is False or (stands_in and self._namesakes(name, track)):
                offered = False
            places = tuple(sorted({fold(region) for region in declaration.regions or ()}))
            regions = self.region_sets.setdefault(places, len(self.region_sets))
            location = declaration.location
        return _Description(
            (track_id, artist or None, title or None, album or None, uri or None, location),
            name,
            NONE if by in _NO_ARTIST else self._artist(by),
            _short_hash(by, song_of(name[1])) if name else _short_hash("", track_id),
            offered,
            declaration is not None,
            regions,
            tagset,
        )

    def _namesakes(self, name: Name | None, track: int) -> tuple[int, ...]:
        return tuple(it for it in self.named.get(name, ()) if it != track) if name else ()

    def _rename(self, track: int, old: Name | None, new: Name | None) -> None:
        if old:
            self.named[old] = self._namesakes(old, track)
            self._outdated.update(self.named[old])
            if not self.named[old]:
                del self.named[old]
        if new:
            others = self.named.get(new, ())
            self.named[new] = (*others, track)
            if self.declarations:
                self._outdated.update(others)

    def _describe(self, tracks: list[int]) -> None:
        tables = self._tables
        self._add_rows()
        described = []
        for track in tracks:
            old_name = self._name_of(track)
            described.append(it := self._description(track, cast(Details, self.details[track])[0]))
            self.details[track] = it.details
            if it.name != old_name:
                self._rename(track, old_name, it.name)
        if not tracks:
            return
        self.version += 1
        self.hints.note(tracks, self.details)
        ids = np.array(tracks)
        columns: Any = _Description._make(zip(*described, strict=True))
        for field in ("song", "offered", "declared"):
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
        for track in tracks:
            track_id = cast(Details, self.details[track])[0]
            if not self._mentions_of[track] and track_id not in self.declarations:
                del self.track_ids[track_id]
                self.track_lookup.put([track_id], [NONE])
                self.details[track] = None
                self._outdated.discard(track)
                assign_tagsets(tables, np.array([track]), np.array([NONE]))
                tables.tracks[track] = np.zeros((), TRACK)
                tables.tracks["artist"][track] = NONE
        for artist in set(artists) - {NONE}:
            if not tables.hits["size"][artist]:
                del self.artist_ids[cast(str, self.artists[artist])]
                self.artists[artist] = None
                tables.artists["tiebreak"][artist], tables.artist_tagset[artist] = 0, NONE
