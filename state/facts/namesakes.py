"""The tracks that have each name."""

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from typing import Any


class Namesakes:
    """A name is given as its `named_id`.

    Its tracks are in order of `seniority`, which must not change while a track is here.
    """

    def __init__(self, seniority: Callable[[int], Any]) -> None:
        self._seniority = seniority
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

    def remove(self, name: str, track: int) -> None:
        tracks = self._tracks[name]
        if len(tracks) == 1:
            del self._tracks[name]
        else:
            del tracks[bisect_left(tracks, self._seniority(track), key=self._seniority)]
