"""The tags of tracks and artists."""

import math
from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from state.derived.ordered import enlist
from state.facts.blake import stable_hashes
from state.facts.names import stable_hash, tidy
from state.facts.register import Register
from state.kernel import Array, kernel, resize, routine
from state.records import Tagged
from state.tables import NONE, TAGSETS, Tables
from topics.messages import Tagging, Tags

_RANKS = 1 << 20


@routine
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
def _fill_tagsets(
    tables: Tables, tagsets: Array[int], tags: Array[Tagged], sizes: np.ndarray
) -> None:
    start = 0
    for at, tagset in enumerate(tagsets):
        _fill_tagset(tables, tagset, tags[start : start + sizes[at]])
        start += sizes[at]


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
    """Interns tags, and the tagsets of the things that have them.

    A thing's key is "track:" and its id, or "artist:" and its folded name.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.tag_ids: dict[str, int] = {}
        # With a tagset is stored the newest `tags` message of its key, after its stamp.
        self.register = Register(tables, TAGSETS, tuple[int, Tagging])

    def of(self, kind: str, names: Sequence[str]) -> np.ndarray:
        """Each thing's tagset, or NONE if it has no tags."""
        if not len(self.register):
            return np.full(len(names), NONE)
        tagsets, _ = self.register.find_all(stable_hashes([f"{kind}:{it}" for it in names]))
        return np.where(self._tables.tagset_tags.sizes[tagsets] > 0, tagsets, NONE)

    def tagging(self, key: str) -> tuple[int, Tagging | None]:
        tagset = self.register.find(stable_hash(key))
        return (tagset != NONE and self.register.read([tagset])[0]) or (0, None)

    def put_tagging(self, key: str, stamp: int, message: Tagging) -> None:
        tagsets, _ = self.register.intern(np.array([stable_hash(key)]))
        self.register.write(tagsets, [(stamp, message)])

    def put(self, keys: list[str], own_tags: list[Tags | None]) -> None:
        """Give distinct things their own tags, or else those of their `tags` messages."""
        if not (len(self.register) or any(own_tags)):
            return
        hashes = stable_hashes(keys)
        self.register.intern(hashes[list(map(bool, own_tags))])
        tagsets, _ = self.register.find_all(hashes)
        own_tags, tagsets = list(compress(own_tags, tagsets != NONE)), tagsets[tagsets != NONE]
        rows = [
            self._row_of(own or (stamped and stamped[1].tags))
            for own, stamped in zip(own_tags, self.register.read(tagsets), strict=True)
        ]
        self._tables.extend("tags", len(self.tag_ids))
        sizes = np.fromiter(map(len, rows), np.int64)
        _fill_tagsets(self._tables, tagsets, np.array([*chain(*rows)], Tagged), sizes)

    def _row_of(self, tags: Tags | None) -> list[tuple[int, float]]:
        weights: dict[str, float] = {}
        for tag, weight in (
            tags if isinstance(tags, dict) else dict.fromkeys(tags or (), 1)
        ).items():
            if name := tidy(tag):
                weights[name] = weights.get(name, 0) + weight
        length = math.hypot(*weights.values())
        return [
            (self.tag_ids.setdefault(name, len(self.tag_ids)), weights[name] / length)
            for name in sorted(weights, key=lambda name: (-weights[name], name))
        ]
