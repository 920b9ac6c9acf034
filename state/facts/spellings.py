"""The ways in which reports spell each track, and which of them came first.

A track's text lists its mentions by shape, then by first sighting, and then by their `repr`. A
shape is whether only listeners sent the mention, and which fields it has.
"""

from bisect import bisect
from itertools import islice
from typing import Any

import numpy as np

from state.facts.batch import Mention
from state.facts.blake import stable_hashes
from state.facts.descriptions import Sightings
from state.facts.packing import fields_given, spell_out
from state.facts.register import Register
from state.facts.texts import ids_of, put_text, with_id, without_id
from state.kernel import Array, int64, kernel, push, routine
from state.tables import FROM_LISTENER, MENTIONS, NONE, SPELLINGS, Tables

_SHAPE_SHIFT = 55
_SHAPES = 64
_NAME_BITS = 0b01111
_TIED, _GONE = 1, 2


@routine
def _rank(tables: Tables, mention: int) -> int:
    sighting = tables.mentions[mention].earliest
    shape = (sighting >= FROM_LISTENER) * _SHAPES // 2 + fields_given(tables, mention)
    return shape << _SHAPE_SHIFT | sighting


@routine
def _first_from(tables: Tables, mentions: Any, rank: int) -> int:
    low, high = 0, len(mentions)
    while low < high:
        middle = (low + high) // 2
        if _rank(tables, mentions[middle]) < rank:
            low = middle + 1
        else:
            high = middle
    return low


@routine
def _put_mentions(tables: Tables, track: int, mentions: Any) -> None:
    spell_out(tables, track)
    put_text(tables, SPELLINGS, track, mentions.view(np.uint8))


@kernel
def _place(tables: Tables, mention: int, among_ties: int) -> Any:
    """List a mention with its track. If others tie and its place is NONE, return those instead."""
    track, rank = tables.mentions[mention].track, _rank(tables, mention)
    mentions = ids_of(tables, SPELLINGS, track)
    first, stop = _first_from(tables, mentions, rank), _first_from(tables, mentions, rank + 1)
    if among_ties == NONE and first < stop:
        return mentions[first:stop].copy()
    _put_mentions(tables, track, with_id(mentions, first + max(0, among_ties), mention))
    return np.empty(0, np.int32)


@kernel
def _attach(tables: Tables, mentions: np.ndarray, tracks: np.ndarray, sighting: int) -> None:
    for at, mention in enumerate(mentions):
        about, others = tables.mentions[mention], ids_of(tables, SPELLINGS, tracks[at])
        about.track, about.earliest = tracks[at], NONE if len(others) else sighting
        if not len(others):
            put_text(tables, SPELLINGS, tracks[at], with_id(others, 0, mention).view(np.uint8))
            if tables.track_versions[tracks[at]]:
                push(tables.outdated_tracks, tracks[at])


@kernel
def _review(tables: Tables, mentions: np.ndarray, outcomes: np.ndarray) -> None:
    for at, mention in enumerate(mentions):
        about, sightings = tables.mentions[mention], tables.sightings[mention]
        track, old, new = about.track, about.earliest, sightings[0] if len(sightings) else NONE
        trusted = 0 <= old < FROM_LISTENER and 0 <= new < FROM_LISTENER
        about.earliest = new
        if new == NONE and not about.resends:
            outcomes[at] = _GONE
        if new == old or (trusted and len(ids_of(tables, SPELLINGS, track)) == 1):
            continue
        others = without_id(ids_of(tables, SPELLINGS, track), mention)
        _put_mentions(tables, track, others)
        # A bare id, as in most playlists, adds nothing to what a trusted report says.
        is_known = len(others) > 0 and tables.mentions[others[0]].earliest < FROM_LISTENER
        if not is_known or fields_given(tables, mention) & _NAME_BITS:
            push(tables.outdated_tracks, track)
        if new != NONE and len(_place(tables, mention, int64(NONE))):
            outcomes[at] = _TIED


@kernel
def _leaders(tables: Tables, tracks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each track's first mention of each shape, end to end."""
    leaders, size = np.empty(_SHAPES * len(tracks), np.int64), 0
    for at, track in enumerate(tracks):
        mentions, counts[at] = ids_of(tables, SPELLINGS, track), 0
        while len(mentions):
            leaders[size] = mentions[0]
            size, counts[at] = size + 1, counts[at] + 1
            if len(mentions) == 1:
                break
            next_shape = (_rank(tables, mentions[0]) >> _SHAPE_SHIFT) + 1 << _SHAPE_SHIFT
            mentions = mentions[_first_from(tables, mentions, next_shape) :]
    return leaders[:size]


class Spellings:
    """A mention lasts while a report or a resend has it, and counts only for its reports.

    Tracks that may need describing anew go to `Tables.outdated_tracks`.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.register = Register(tables, MENTIONS, Mention)
        self.unreviewed: list[int] = []  # new in this batch

    def find(self, mentions: list[Mention]) -> tuple[np.ndarray, int]:
        """Each one's id or NONE, and how many are NONE."""
        return self.register.find_all(stable_hashes(mentions))

    def spelled(self, ids: Array[int] | np.ndarray) -> list[Mention]:
        return self.register.read(ids)

    def add(
        self, mentions: list[Mention], keys: np.ndarray, tracks: np.ndarray, sighting: int
    ) -> None:
        """New mentions. Until `review`, a track's first one is taken to have this sighting."""
        ids = self.register.add(keys)
        self.register.write(ids, mentions)
        _attach(self._tables, ids, tracks, sighting)
        self.unreviewed += ids.tolist()

    def leading(self, tracks: np.ndarray) -> list[Sightings]:
        ids = _leaders(self._tables, tracks, counts := np.empty_like(tracks))
        firsts = self._tables.mentions["earliest"][ids].tolist()
        pairs = zip(firsts, self.spelled(ids), strict=True)
        leading = [list(islice(pairs, count)) for count in counts.tolist()]
        for sightings in leading:
            if len(sightings) > 1:
                sightings.sort(key=lambda it: (it[0], repr(it[1])))
        return leading

    def review(self, mentions: np.ndarray) -> None:
        """Take note of these mentions' reports."""
        _review(self._tables, mentions, outcomes := np.zeros_like(mentions))
        if not outcomes.any():
            return
        for mention in mentions[outcomes == _TIED].tolist():
            if len(ties := _place(self._tables, mention, NONE)):
                _place(self._tables, mention, bisect(ties, self._repr(mention), key=self._repr))
        self.register.remove(mentions[outcomes == _GONE])

    def _repr(self, mention: int) -> str:
        return repr(self.register.read([mention])[0])
