"""What `track` and `tags` messages say. One by name also holds for that name's tracks with ids."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from msgspec.msgpack import Decoder

from state.facts.batch import mention_of
from state.facts.descriptions import Descriptions
from state.facts.entries import Declaration, Entry, declared
from state.facts.names import fold_artist, stable_hash, tidy, track_id_of
from state.facts.register import Register
from state.facts.tags import Tagsets
from state.facts.texts import ITEMS_A_PAGE, values_near
from state.kernel import Array, Rows
from state.records import TrackRecord
from state.tables import NONE, TAGSETS, TRACKS, Tables
from topics.messages import EVERYWHERE, Tagging, Tags, Track, TrackName

_ENTRIES, _TAGGINGS = Decoder(list[Entry]), Decoder(list[tuple[int, Tagging]])


class Terms(NamedTuple):
    """What is declared of one track."""

    declared: bool = False
    available: bool = True
    regions: int = 0  # its place in `region_sets`


UNDECLARED, UNLIMITED = Terms(), Terms(declared=True)


def id_of(message: TrackName) -> str:
    return track_id_of(*mention_of(message)[:3])


def subject_of(message: TrackName) -> str:
    """The track, or the artist alone, that a message is about."""
    if message.track_id is None and not message.title:
        return "artist:" + fold_artist(message.artist or "")
    return "track:" + id_of(message)


def _rights_of(*declarations: Declaration | None) -> tuple[bool, tuple[str, ...]]:
    """Whether a track is offered, and its regions if it has a limit: each as first stated."""
    available: Any = True
    regions: Any = [EVERYWHERE]
    for it in filter(None, reversed(declarations)):
        available = it.is_available if it.available else available
        regions = it.common_regions if it.regions else regions
    places = () if EVERYWHERE in regions else tuple(sorted(set(map(tidy, regions))))
    return available and bool(regions), places


def _tags_of(entry: Entry | None) -> Tags | None:
    return entry.declaration.tags if entry and entry.declaration else None


def restricts(entry: Entry) -> bool:
    return _rights_of(entry.declaration) != (True, ())


def declared_entries(pages: Rows, tracks: Array[TrackRecord]) -> Iterator[Entry]:
    entries = values_near(pages, TRACKS, np.flatnonzero(tracks["declared"]), _ENTRIES)
    return (it for it in entries if it.declaration)


def stamped_taggings(pages: Rows, tagsets: int) -> Iterator[tuple[int, Tagging]]:
    return values_near(pages, TAGSETS, np.arange(0, tagsets, ITEMS_A_PAGE), _TAGGINGS)


def messages_in(pages: Rows, tracks: Array[TrackRecord], tagsets: int) -> Iterator[Any]:
    """Each `track` message that holds, and then each `tags` message, read a page at a time."""
    taggings = (message for _, message in stamped_taggings(pages, tagsets))
    return chain(map(Entry.message, declared_entries(pages, tracks)), taggings)


class Declarations:
    def __init__(self, tables: Tables, tracks: Register) -> None:
        self._tables, self._tracks = tables, tracks
        self.tagsets = Tagsets(tables)
        self.region_sets: dict[tuple[str, ...], int] = {(): 0}
        # By tiebreak: what this batch has declared, until it is stored with its track's details.
        self.unsaved: dict[int, Entry] = {}

    def messages(self) -> Iterator[Any]:
        tables = self._tables
        return messages_in(tables.pages, tables.tracks, tables.length("tagsets"))

    def entry_of(self, key: int) -> Entry | None:
        """With the newest declaration of the track that has this tiebreak, if there is one."""
        if key in self.unsaved or (track := self._tracks.find(key)) == NONE:
            return self.unsaved.get(key)
        return self._tracks.read([track])[0]

    def track(self, track_id: str) -> Track | None:
        entry = self.entry_of(stable_hash(track_id))
        return entry.message() if entry else None

    def tagging(self, key: str) -> Tagging | None:
        return self.tagsets.tagging(key)[1]

    def put_track(self, message: Track, stamp: int) -> bool:
        """Did anything change, but for stamps?"""
        known = self.entry_of(key := stable_hash(track_id := id_of(message)))
        self.unsaved[key] = entry = declared(track_id, message, stamp, known)
        return not known or known.message() != entry.message()

    def put_tagging(self, key: str, message: Tagging, stamp: int) -> bool:
        """Did anything change, but for stamps?"""
        known_stamp, known = self.tagsets.tagging(key)
        if stamp >= known_stamp:
            self.tagsets.put_tagging(key, stamp, message)
        return stamp >= known_stamp and message != known

    def retag(self, subjects: Sequence[str]) -> None:
        """Bring their tagsets up to date with the messages."""
        named = (it.partition(":") for it in subjects)
        entries = (
            self.entry_of(stable_hash(name)) if kind == "track" else None for kind, _, name in named
        )
        self.tagsets.put(list(subjects), list(map(_tags_of, entries)))

    def retag_unsaved(self, keys: list[int]) -> None:
        entries = [self.unsaved[key] for key in keys]
        self.tagsets.put([f"track:{it.track_id}" for it in entries], list(map(_tags_of, entries)))

    def terms_of(self, some: Descriptions, tracks: np.ndarray) -> list[Terms]:
        """Also sets the locations that are declared by name. `tracks` have those names as ids."""
        by_name = list(map(self.unsaved.get, some.names.tolist()))
        if len(places := np.flatnonzero(tracks != NONE)):
            for at, entry in zip(places.tolist(), self._tracks.read(tracks[places]), strict=True):
                by_name[at] = by_name[at] or entry
        return list(map(self._terms, some.entries, by_name))

    def _terms(self, entry: Entry, by_name: Entry | None) -> Terms:
        own, other = entry.declaration, None
        if by_name and (other := by_name.declaration) and not own:
            entry.location = by_name.location
        if not (other or (own and (own.available or own.regions))):
            return UNLIMITED if own else UNDECLARED
        available, places = _rights_of(own, other)
        return Terms(True, available, self.region_sets.setdefault(places, len(self.region_sets)))
