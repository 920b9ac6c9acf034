"""What a track is called, given all that is said of it."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any
from zlib import crc32

import numpy as np
from msgspec.structs import replace

from state.facts.batch import Mention
from state.facts.blake import stable_hashes
from state.facts.entries import Entry
from state.facts.names import album_hash, song_hash
from state.facts.naming import Naming
from state.facts.register import encode
from state.records import OnAlbum
from state.tables import FROM_LISTENER, NONE
from topics.rules import is_playable, release_day

# Artist, title, album and uri.
Metadata = tuple[str | None, str | None, str | None, str | None]
# The first sighting and mention of each shape that a track has, oldest first.
Sightings = list[tuple[int, Mention]]
NO_NAME = 0
_details_of = attrgetter("track_id", "artist", "title", "album", "uri", "location")


class Descriptions:
    """Some tracks' entries anew, and what follows from their names, as columns."""

    def __init__(
        self, entries: Iterable[Entry], sightings: list[Sightings], known: Naming | None
    ) -> None:
        self.entries = entries = list(map(_described, entries, sightings))
        self.ids = [it.track_id for it in entries]
        naming = Naming.of(
            [it.artist or "" for it in entries], [it.title or "" for it in entries], known
        )
        self.artists = naming.artists
        self.songs = list(map(song_hash, self.ids, self.artists, naming.titles))
        self.albums = np.array(list(map(_on_album, entries, self.artists)), OnAlbum)
        has_name = [bool(it.artist and it.title) for it in entries]
        # For a track that has no name, its own id and NO_NAME.
        choices = zip(naming.ids, has_name, self.ids, strict=True)
        self.named_ids = [named if is_named else own for named, is_named, own in choices]
        self.names = np.where(has_name, stable_hashes(self.named_ids), NO_NAME)
        self.since = np.array([it.since for it in entries])
        first = np.array([it[0][0] if it else NONE for it in sightings])
        self.is_heard = first != NONE
        self.is_reported = self.is_heard & (first < FROM_LISTENER)
        self.is_declared = np.array([it.declaration is not None for it in entries])
        self.is_gone = ~(self.is_heard | self.is_declared)

    def located(self) -> np.ndarray:
        return np.array([is_playable(it.location) for it in self.entries])

    def versions(self) -> list[int]:
        """A hash of each one's details, which is never 0."""
        return [it or 1 for it in map(crc32, map(encode, map(_details_of, self.entries)))]


def _on_album(entry: Entry, folded_artist: str) -> tuple[int, int, int]:
    album, place, day = album_hash(folded_artist, entry.album), 0, 0
    if said := entry.declaration:
        if said.number is not None:
            place = (said.disc or 1) << 16 | said.number
        if said.released is not None:
            day = release_day(said.released) or 1  # 0 would be none
    return album, place, day


def _described(entry: Entry, sightings: Sightings) -> Entry:
    """A track's entry anew. A location is its own declaration's, if it has one."""
    declared = entry.declared_names()
    names = entry.track_id, *_metadata_of(declared, sightings)
    if entry.declaration is None:
        is_made_up = sightings and sightings[0][0] >= FROM_LISTENER
        return Entry(*names, None, sightings[0][0] if is_made_up else 0)
    declaration = entry.declaration
    if declaration.unlike or declared != names:
        unlike = {at: name for at, name in enumerate(declared) if name != names[at]}
        declaration = replace(declaration, unlike=unlike)
    return Entry(*names, entry.location, 0, declaration)


def _metadata_of(declared: Mention | None, sightings: Sightings) -> Metadata:
    """Each field from the declaration, else from the earliest report that has it.

    A listener's token adds nothing to a track that anyone else has described, and never a uri.
    """
    if declared is None and len(sightings) == 1 and sightings[0][0] < FROM_LISTENER:
        _, artist, title, album, uri = sightings[0][1]
        return artist or None, title or None, album or None, uri or None
    sources: list[Any] = [mention for at, mention in sightings if at < FROM_LISTENER]
    from_listeners = [mention for _, mention in sightings[len(sources) :]]
    if declared:
        sources.insert(0, declared)
    if from_listeners:
        # A name from which the id follows cannot be another track's.
        by_name = [mention for mention in from_listeners if mention[0] is None]
        if not sources:
            sources.append((*(by_name or from_listeners)[0][:4], None))
        elif by_name and not any(artist or title for _, artist, title, *_ in sources):
            sources.append((*by_name[0][:3], None, None))
    artist = title = album = uri = None
    for it in reversed(sources):
        artist, title, album, uri = it[1] or artist, it[2] or title, it[3] or album, it[4] or uri
    return artist, title, album, uri
