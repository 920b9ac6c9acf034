"""What the metrics know of each track: its id, its artist and its tags."""

from typing import NamedTuple

import numpy as np

from state.kernel import Array
from state.state import State
from state.tables import NONE
from topics.requests import Seed


class LabelSets(NamedTuple):
    """Track t has the set s = of_track[t], or NONE: labels[starts[s]:starts[s + 1]].

    `of_track` has one place more than there are tracks, so that track NONE has no set.
    """

    of_track: np.ndarray
    starts: np.ndarray
    labels: np.ndarray
    distinct: int


class Labels:
    """The catalogue of a state that has learned a whole history."""

    def __init__(self, state: State) -> None:
        tables, catalogue = state.tables, state.catalogue
        details = catalogue.details_of(np.arange(tables.length("tracks")))
        self._names = [it[:3] if it else ("", None, None) for it in details]
        self.track_ids = [name[0] for name in self._names]
        self.numbers = {name: track for track, name in enumerate(self.track_ids) if name}
        artists = np.arange(tables.length("artists"))
        self.artists = _sets(tables.tracks["artist"], np.ones_like(artists), artists)
        tags = tables.tagset_tags.joined()["tag"]
        self.tags = _sets(tables.track_tagset, tables.tagset_tags.sizes, tags)

    def seed(self, track: int) -> Seed:
        """With its artist, which an engine can use even if the track is new to it."""
        track_id, artist, title = self._names[track]
        return Seed(track_id=track_id, artist=artist, title=title)


def _sets(of_track: Array[int], sizes: np.ndarray, labels: np.ndarray) -> LabelSets:
    starts = np.append(0, sizes.cumsum())
    distinct = int(labels.max(initial=0)) + 1
    return LabelSets(np.append(of_track, NONE), starts, labels.astype(np.int32), distinct)
