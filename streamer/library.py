"""Bringing the declared tracks into step with a library of files or of a server's songs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from msgspec.structs import replace

from state.facts.declarations import id_of
from state.facts.names import file_id, fold
from topics.messages import Track
from topics.rules import is_playable

# The location of a track that was taken down for being gone, and so may come back by itself.
_GONE = ""


class KnownTracks(Protocol):
    def declared(self) -> Iterable[Track]: ...

    def ids_of_recordings(self, mbids: list[str]) -> dict[str, str]: ...


def is_file(fact: Any) -> bool:
    """Whether it is a track that only its name and its location tell from others."""
    return isinstance(fact, Track) and fact.track_id is None and bool(fact.location)


class Library:
    """A file is declared by name, which joins it to the plays of that name.

    Further files of that name get ids. `is_covered` tells the locations that are gone unless
    they are among `files`.
    """

    def __init__(
        self,
        files: list[Track],
        declared: Iterable[Track],
        recordings: dict[str, str],
        is_covered: Callable[[str], bool],
    ) -> None:
        self._stored, self._is_covered = {id_of(it): it for it in declared}, is_covered
        self._recordings, self._locations = recordings, {it.location for it in files}
        self._declared: dict[str, Track] = {}
        self._by_file: dict[tuple, tuple[str, Track]] = {}
        holders = {it.location for key, it in self._stored.items() if key.startswith("name:")}
        # One that has its name keeps it.
        for file in sorted(files, key=lambda it: it.location not in holders):
            key, track = self._by_file[file.location, file.artist, file.title] = self._placed(file)
            self._declared[key] = track

    def place_of(self, file: Track) -> tuple[str, Track]:
        """The id of its track, and the declaration."""
        return self._by_file[file.location, file.artist, file.title]

    def changed(self) -> Iterator[Track]:
        for key, track in self._declared.items():
            stored = self._stored.get(key)
            if stored is None or replace(stored, available=None, regions=None) != track:
                yield track

    def gone(self) -> Iterator[Track]:
        for key, track in self._stored.items():
            is_gone = key not in self._declared and self._is_covered(track.location or "")
            # One that an operator has taken down must not come back with its file.
            if is_gone and track.available is not False:
                yield replace(track, location=_GONE, available=False)

    def _placed(self, file: Track) -> tuple[str, Track]:
        key = name = id_of(file)
        known = self._recordings.get(file.uri or "")
        if known and name not in self._stored and not self._is_taken(known, file):
            key = known
        elif self._is_taken(name, file):
            key = file_id(str(file.location))
        track = file if key == name else replace(file, track_id=key)
        if (stored := self._stored.get(key)) is None:
            # Or it would go when the file that has its name does.
            holder = self._stored.get(name)
            is_back = key != name and not (holder and holder.available is False and holder.location)
        else:
            is_back = stored.location == _GONE and stored.available is False
            if is_playable(stored.location) and not is_playable(file.location):
                track = replace(track, location=stored.location)
        return key, replace(track, available=True) if is_back and file.available is None else track

    def _is_taken(self, key: str, file: Track) -> bool:
        if key in self._declared:
            return self._declared[key].location != file.location
        holder = self._stored.get(key)
        if holder is None or not holder.location or holder.location in self._locations:
            return False
        # With no albums to tell them apart, it is one file that has moved.
        albums = {fold(it.album) for it in (holder, file) if it.album}
        is_alike = is_playable(holder.location) == is_playable(file.location)
        return len(albums) > 1 and is_alike and not self._is_covered(holder.location)
