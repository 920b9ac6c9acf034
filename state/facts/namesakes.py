"""The tracks that have each name, and which of them may be offered under it."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from state.facts.declarations import Declarations


class Namesakes:
    """A name is given as its `named_id`. Its trusted tracks come first, and then the oldest."""

    def __init__(self, details: list[Any]) -> None:
        self._details = details
        # What is stored: the first sighting of each track that only listeners' tokens have told of.
        self.from_listeners: dict[int, int] = {}
        # Most names have one track, and a tuple is smaller than a list.
        self._tracks: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Sequence[int]:
        return self._tracks.get(name, ())

    def add(self, name: str, track: int) -> None:
        tracks = self._tracks.setdefault(name, (track,))
        if tracks[0] != track:
            if isinstance(tracks, tuple):
                self._tracks[name] = tracks = list(tracks)
            insort(tracks, track, key=self._seniority)

    def move(self, track: int, old: str | None, new: str | None, since: int) -> bool:
        """`since` is its first sighting if only listeners know it, else 0. Did anything change?"""
        if old == new and since == self.from_listeners.get(track, 0):
            return False
        if old and len(tracks := self._tracks[old]) > 1:
            del tracks[bisect_left(tracks, self._seniority(track), key=self._seniority)]
        elif old:
            del self._tracks[old]
        self.from_listeners.pop(track, None)
        if since:
            self.from_listeners[track] = since
        if new:
            self.add(new, track)
        return True

    def overshadow(self, track: int, name: str, declarations: Declarations) -> bool:
        """Whether others are offered in place of a track that no trusted report has."""
        if self._details[track][0] != name:
            return track in self.from_listeners and self[name][0] != track
        trusted = takewhile(lambda it: it not in self.from_listeners, self[name])
        if track not in self.from_listeners:
            # A declaration by name only stands in for a track that nothing else has named.
            return any(it != track for it in trusted)
        # A play by name must not get round a takedown.
        return any(declarations.restricts(self._details[it][0]) for it in trusted)

    def _seniority(self, track: int) -> tuple[int, str]:
        return self.from_listeners.get(track, 0), self._details[track][0]
