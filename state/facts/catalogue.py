"""Tracks: their ids, and what the log says of them."""

from itertools import batched

import numpy as np
from msgspec.msgpack import Decoder

from state.facts import reports
from state.facts.albums import put_on_albums
from state.facts.artists import Artists
from state.facts.batch import Mention
from state.facts.blake import hash_all, pack, stable_hashes
from state.facts.change_log import ChangeLog
from state.facts.declarations import Declarations, declared_entries, stamped_taggings, subject_of
from state.facts.descriptions import Descriptions, Sightings
from state.facts.entries import Details, Entry
from state.facts.former_ids import FormerIds
from state.facts.lookup import find_all
from state.facts.names import NAMED, stable_hash
from state.facts.namesakes import Namesakes
from state.facts.naming import Naming
from state.facts.packing import gather, put_entries
from state.facts.register import Register, distinct_places, encode
from state.facts.sightings import take_outdated
from state.facts.spellings import Spellings
from state.facts.tags import assign_tagsets
from state.facts.texts import joined
from state.kernel import Array, kernel
from state.steps import Job, Steps, finish
from state.tables import NONE, TRACKS, Tables
from topics.messages import Tagging

__all__ = ["Catalogue", "Details"]

_NEWEST_SIGHTING = 1 << 54
# Describing a track takes about as long as storing this many plays.
_PLAYS_A_TRACK = 8
# More are no faster, and would leave more of Python's memory behind.
_MOST_AT_ONCE = 1000
_decode_details = Decoder(list[Details | None]).decode


@kernel
def _find_tracks(tables: Tables, packed_ids: np.ndarray, tracks: np.ndarray) -> int:
    hash_all(packed_ids, tracks)
    return find_all(tables, TRACKS, tracks, tracks)


class Catalogue:
    """A track exists while a report mentions it or a `track` message declares it."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._tracks = tables, Register(tables, TRACKS, Entry)
        self.changes = ChangeLog()
        self.declarations, self.spellings = Declarations(tables, self._tracks), Spellings(tables)
        self.artists = Artists(tables, self.declarations.tagsets, self.changes)
        self.named, self.former_ids = Namesakes(tables, self._tracks), FormerIds()
        self._lenders = {"tracks": self._tracks, "artists": self.artists.register}
        # What `settle` has yet to look at.
        self._outdated: set[int] = set()
        self._retagged: dict[str, None] = {}

    def reindex(self) -> None:
        for register in (*self._lenders.values(), self.spellings.register):
            register.reindex()

    @property
    def track_count(self) -> int:
        return len(self._tracks)

    def track_named(self, track_id: str) -> int:
        """The track with this id, or NONE."""
        return self._tracks.find(stable_hash(track_id))

    def tracks_named(self, track_ids: list[str]) -> tuple[np.ndarray, int]:
        """Each track or NONE, and how many are NONE."""
        tracks = np.empty(len(track_ids), np.int64)
        return tracks, _find_tracks(self._tables, np.frombuffer(pack(track_ids), np.uint8), tracks)

    def details_of(self, tracks: Array[int] | np.ndarray) -> list[Details | None]:
        """None for a row that is lent or free."""
        ids = np.ascontiguousarray(tracks, np.int64)
        return _decode_details(gather(self._tables, TRACKS, ids, True))

    def lend(self, kind: str, count: int) -> np.ndarray:
        """Blank rows of "tracks" or "artists" that nothing finds. A restore frees them."""
        return self._lenders[kind].take(count)

    def take_back(self, kind: str, ids: np.ndarray) -> None:
        self._lenders[kind].give(ids)

    def intern(self, mentions: list[Mention], from_listener: bool, step: int) -> Job[np.ndarray]:
        """The ids of mentions. Store their reports, and then `settle`."""
        ids, missing = self.spellings.register.find_all(keys := stable_hashes(mentions))
        if not missing:
            return ids
        places, step = distinct_places(keys, ids == NONE), _tracks_in(step)
        new = list(map(mentions.__getitem__, places))
        if any(it[0].startswith(NAMED) for it in new if it[0]):
            # It may be the former id of a spelling that comes with it.
            for some in batched(new, step, strict=False):
                self.former_ids.learn_many(some)
                yield
            if any(it[0] in self.former_ids.successors for it in new):
                mentions = list(map(self.former_ids.renewed, mentions))
                ids, _ = self.spellings.register.find_all(keys := stable_hashes(mentions))
                places = distinct_places(keys, ids == NONE)
                new = list(map(mentions.__getitem__, places))
        sighting = _NEWEST_SIGHTING * from_listener
        for start in range(0, len(new), step):
            self._add(new[start : start + step], keys[places[start : start + step]], sighting)
            yield
        return self.spellings.register.find_all(keys)[0]

    def _add(self, mentions: list[Mention], keys: np.ndarray, sighting: int) -> None:
        naming = self.former_ids.learn_many(mentions)
        pairs = zip(mentions, naming.ids, strict=True)
        track_ids = [by_name if it[0] is None else it[0] for it, by_name in pairs]
        tracks, firsts = self._tracks.intern(stable_hashes(track_ids))
        self.spellings.add(mentions, keys, tracks, sighting)
        # Knowing the artists now spares counting the plays twice.
        entries = [Entry.bare(track_ids[at]) for at in firsts]
        sightings = [[(sighting, mentions[at])] for at in firsts]
        self._describe(tracks[firsts], entries, sightings, naming.take(firsts))

    def tag(self, message: Tagging, stamp: int) -> bool:
        if is_new := self.declarations.put_tagging(key := subject_of(message), message, stamp):
            self._retagged[key] = None
        return is_new

    def copy_stamps(self, tables: Tables) -> None:
        """From tables with the same declarations, whose messages do not carry them."""
        for stamp, message in stamped_taggings(tables.pages, tables.length("tagsets")):
            self.tag(message, stamp)
        for entry in declared_entries(tables.pages, tables.tracks):
            self.declarations.unsaved[stable_hash(entry.track_id)] = entry
            if len(self.declarations.unsaved) == _MOST_AT_ONCE:
                finish(self._save_declarations(_MOST_AT_ONCE))
        finish(self.settle(np.zeros(0, np.int64), _MOST_AT_ONCE))

    def settle(self, changed: Array[int] | np.ndarray, step: int) -> Steps:
        """Bring the metadata up to date with the messages, and with these mentions' reports."""
        spellings = self.spellings
        if len(changed) or spellings.unreviewed:
            # `np.union1d` hashes them first, which takes five times as long.
            mentions = np.sort(np.concatenate([changed, np.array(spellings.unreviewed, np.int64)]))
            mentions = mentions[np.append(True, mentions[1:] != mentions[:-1])]
            spellings.unreviewed = []
            for start in range(0, len(mentions), step):
                spellings.review(mentions[start : start + step])
                self._outdated.update(take_outdated(self._tables).tolist())
                yield
        if self._retagged:
            yield from self._retag(_tracks_in(step))
        if self.declarations.unsaved:
            yield from self._save_declarations(_tracks_in(step))
        while self._outdated:
            count = min(len(self._outdated), _tracks_in(step))
            tracks = np.array([self._outdated.pop() for _ in range(count)])
            self._describe(tracks, self._tracks.read(tracks), spellings.leading(tracks))
            if not self._outdated:
                self._outdated.clear()  # popping leaves it as large as it was
            yield

    def _retag(self, step: int) -> Steps:
        for subjects in batched(self._retagged, step, strict=False):
            self.declarations.retag(subjects)
            for kind, _, name in (it.partition(":") for it in subjects):
                if kind == "track":
                    self._outdated.update(self.named[name], {self.track_named(name)} - {NONE})
                else:
                    self.artists.retag(name)
                    self._outdated.update(self.artists.tracks_of(name))
            yield
        self._retagged.clear()

    def _save_declarations(self, step: int) -> Steps:
        unsaved = self.declarations.unsaved
        keys = np.fromiter(unsaved, np.int64)
        for start in range(0, len(keys), step):
            tracks, _ = self._tracks.intern(some := keys[start : start + step])
            entries = zip(self._tracks.read(tracks), some.tolist(), strict=True)
            self.declarations.retag_unsaved(some.tolist())
            stored = [entry or unsaved[key] for entry, key in entries]
            self._describe(tracks, stored, self.spellings.leading(tracks))
            self._outdated.update(self.named.others_of(some, tracks))
            yield
        unsaved.clear()

    def _describe(
        self,
        tracks: np.ndarray,
        stored: list[Entry],
        sightings: list[Sightings],
        known: Naming | None = None,
    ) -> None:
        """Bring all that follows from some tracks' declarations and mentions up to date."""
        if not stored:
            return
        tables, before = self._tables, self._tables.tracks[tracks]
        newest = map(self.declarations.unsaved.get, before["tiebreak"].tolist(), stored)
        some = Descriptions(newest, sightings, known)
        by_name, _ = self._tracks.find_all(some.names)
        terms = self.declarations.terms_of(some, np.where(by_name == tracks, NONE, by_name))
        declared, available, regions = map(np.array, zip(*terms, strict=True))
        artists = self.artists.intern(some.artists)
        moved = before["artist"] != artists
        changed = (before["declared"] != declared) | (before["available"] != available)
        changed |= before["located"] != (located := some.located())
        changed |= (tables.track_regions[tracks] != regions) | (tables.track_versions[tracks] == 0)
        self.changes.add(before["tiebreak"][changed | moved | some.is_gone])

        about = tables.tracks
        about["declared"][tracks], about["available"][tracks] = declared, available
        about["regional"][tracks], tables.track_regions[tracks] = regions, regions
        about["made_up"][tracks], about["song"][tracks] = some.since, some.songs
        about["located"][tracks] = located
        tables.track_versions[tracks] = some.versions()
        put_entries(tables, tracks, *joined(list(map(encode, some.entries))))
        self.named.move(tracks, some.names, some.since != [it.since for it in stored])
        about["private"][tracks] = private = self.named.overshadow(tracks, ~some.is_reported)
        about["offered"][tracks] = available & (some.is_heard | some.is_declared & ~private)
        if len(self.declarations.tagsets.register):
            assign_tagsets(tables, tracks, self._tagsets_of(some, artists))
        put_on_albums(tables, tracks, artists, some.albums)
        if moved.any():
            reports.set_artists(tables, tracks[moved], artists[moved])
            self.artists.release(before["artist"][moved])

        # Whether a track by name is offered depends on its trusted namesakes' rights and files.
        depends = about["made_up"][by_name] | about["declared"][by_name] & (by_name != tracks)
        dependents = by_name[(by_name != NONE) & depends & (some.since == 0)]
        self._outdated.update(take_outdated(tables).tolist(), dependents.tolist())
        if len(gone := tracks[some.is_gone]):
            self._outdated.difference_update(gone.tolist())
            self._tracks.remove(gone)

    def _tagsets_of(self, some: Descriptions, artists: np.ndarray) -> np.ndarray:
        """A track's own tags, else those of its name, else its artist's."""
        tagsets = np.full(len(artists), NONE)
        tagsets[artists != NONE] = self._tables.artist_tagset[artists[artists != NONE]]
        for ids in (some.named_ids, some.ids):
            found = self.declarations.tagsets.of("track", ids)
            tagsets = np.where(found == NONE, tagsets, found)
        return np.where(some.is_gone, NONE, tagsets)


def _tracks_in(step: int) -> int:
    return min(step // _PLAYS_A_TRACK + 1, _MOST_AT_ONCE)
