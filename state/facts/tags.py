"""The tags of tracks and artists."""

import math

import numpy as np

from state.derived.ordered import enlist
from state.facts.names import fold, stable_hash
from state.kernel import Array, kernel, resize
from state.records import Tagged
from state.tables import NONE, Tables
from topics.messages import Tags

_RANKS = 1 << 20


@kernel
def _fill_tagset(tables: Tables, tagset: int, tags: Array[Tagged]) -> None:
    for sign in (-1, 1):
        if sign > 0:
            row = resize(tables.tagset_tags, tagset, len(tags))
            for at in range(len(tags)):
                row[at] = tags[at]
        tables.totals.tagsets += sign * (len(tables.tagset_tags[tagset]) > 0)
        for tagged in tables.tagset_tags[tagset]:
            rank, tiebreak = int(tagged.weight * _RANKS), tables.tagsets[tagset].tiebreak
            enlist(tables.tag_tagsets, tagged.tag, tagset, rank, tiebreak, sign)


@kernel
def assign_tagsets(tables: Tables, tracks: Array[int], tagsets: Array[int]) -> None:
    for at, track in enumerate(tracks):
        for sign in (-1, 1):
            if sign > 0:
                tables.track_tagset[track] = tagsets[at]
            if tables.track_tagset[track] != NONE:
                tiebreak = tables.tracks[track].tiebreak
                enlist(tables.tagset_tracks, tables.track_tagset[track], track, 0, tiebreak, sign)


class Tagsets:
    """Interns tags, and the tagsets of the things that have them."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.tag_ids: dict[str, int] = {}
        # Keyed by "track:" and an id, or by "artist:" and a folded name.
        self.ids: dict[str, int] = {}

    def of(self, key: str) -> int:
        """The thing's tagset, or NONE if it has no tags."""
        tagset = self.ids.get(key)
        return tagset if tagset is not None and self._tables.tagset_tags.size(tagset) else NONE

    def put(self, key: str, tags: Tags | None) -> None:
        if not tags and key not in self.ids:
            return
        tables, tagset = self._tables, self.ids.setdefault(key, len(self.ids))
        weights: dict[str, float] = {}
        for tag, weight in (
            tags if isinstance(tags, dict) else dict.fromkeys(tags or (), 1)
        ).items():
            if name := fold(tag):
                weights[name] = weights.get(name, 0) + weight
        length = math.hypot(*weights.values())
        row = [
            (self.tag_ids.setdefault(name, len(self.tag_ids)), weights[name] / length)
            for name in sorted(weights, key=lambda name: (-weights[name], name))
        ]
        tables.extend("tags", len(self.tag_ids))
        tables.extend("tagsets", len(self.ids))
        tables.tagsets["tiebreak"][tagset] = stable_hash(key)
        _fill_tagset(tables, tagset, np.array(row, Tagged))
