"""From names to internal ids, many at a time.

A dict waits for memory up to seven times a name, and this table once for them all. It holds only
the names' 64-bit Python hashes, so it is never stored. Among a million names, the odds that any two
are confused are one in thirty million.
"""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from state.hashing import home_of, slot_of, slots_for
from state.kernel import (
    Array,
    Column,
    KernelArrays,
    Record,
    edit,
    fit,
    i8,
    kernel,
    prefetch,
    resize,
    routine,
)
from state.tables import ARTISTS, NONE, TRACKS, Tables

_AHEAD = 32


class _Slot(Record):
    key: i8  # no Python hash is -1, so this is never 0 once it is taken
    id: i8


class _Slots(KernelArrays):
    slots = Column(_Slot, per="slots")


@kernel
def _find(table: _Slots, hashes: Array[int]) -> int:
    """Replace each hash with its id or NONE, and return how many are NONE."""
    slots, missing = table.slots, 0
    for at in range(-min(_AHEAD, len(hashes)), len(hashes)):
        ahead = min(at + min(_AHEAD, len(hashes)), len(hashes) - 1)
        prefetch(slots, home_of(slots, hashes[ahead]))
        if at >= 0:
            slot = slot_of(slots, hashes[at])
            hashes[at] = slot.id if slot.key else NONE
            missing += hashes[at] == NONE
    return missing


@kernel
def _put(table: _Slots, hashes: Array[int], ids: Array[int]) -> None:
    for at in range(len(hashes)):
        slot = slot_of(table.slots, hashes[at])
        slot.key, slot.id = hashes[at] + 1, ids[at]


class Lookup:
    def __init__(self) -> None:
        self._used = 0
        self._table = _Slots()
        self._table.extend("slots", 8)

    def find(self, names: Sequence[Hashable]) -> tuple[np.ndarray, int]:
        """Each name's id or NONE, and how many are NONE."""
        ids: np.ndarray = np.fromiter(map(hash, names), np.int64, len(names))
        return ids, _find(self._table, ids)

    def put(self, names: Sequence[Hashable], ids: Iterable[int]) -> None:
        """Give names their ids or, with NONE, take them away."""
        self._used += len(names)
        if 2 * self._used > self._table.length("slots"):
            old = self._table.slots
            old = old[(old["key"] != 0) & (old["id"] != NONE)]
            self._used, self._table = len(old) + len(names), _Slots()
            self._table.extend("slots", 2 << (self._used + self._used // 4).bit_length())
            _put(self._table, old["key"] - 1, old["id"].copy())
        _put(self._table, np.fromiter(map(hash, names), np.int64), np.fromiter(ids, np.int64))


@routine
def _key_of(tables: Tables, shelf: int, item: int) -> int:
    return tables.tracks[item].tiebreak if shelf == TRACKS else tables.artists[item].tiebreak


@routine
def _place_of(tables: Tables, shelf: int, key: int) -> int:
    """Of the key's slot, or else of a free one. A slot holds its item plus one."""
    slots = tables.lookups[shelf]
    place = key & (len(slots) - 1)
    while slots[place] and _key_of(tables, shelf, slots[place] - 1) != key:
        place = (place + 1) & (len(slots) - 1)
    return place


@routine
def item_with(tables: Tables, shelf: int, key: int) -> int:
    slots = tables.lookups[shelf]
    return slots[_place_of(tables, shelf, key)] - 1 if len(slots) else NONE


@routine
def track_with(tables: Tables, tiebreak: int) -> int:
    """The catalogue's track whose id has this `stable_hash`, or NONE."""
    return item_with(tables, TRACKS, tiebreak)


@routine
def artist_with(tables: Tables, tiebreak: int) -> int:
    """The catalogue's artist whose folded name has this `stable_hash`, or NONE."""
    return item_with(tables, ARTISTS, tiebreak)


@routine
def prefetch_track(tables: Tables, tiebreak: int) -> None:
    slots = tables.lookups[TRACKS]
    prefetch(slots, tiebreak & (len(slots) - 1))


@kernel
def enter(tables: Tables, shelf: int, items: np.ndarray) -> None:
    """Let these be found by their keys, which no others have."""
    tables.lookup_counts[shelf] += len(items)
    if 3 * tables.lookup_counts[shelf] > 2 * len(tables.lookups[shelf]):
        old, size = (
            tables.lookups[shelf].copy(),
            slots_for(3 * tables.lookup_counts[shelf] // 4 + 1),
        )
        resize(tables.lookups, shelf, 0)
        fit(tables.lookups, shelf, size)
        resize(tables.lookups, shelf, size)[:] = 0
        for slot in old:
            if slot:
                _enter(tables, shelf, slot - 1)
    for item in items:
        _enter(tables, shelf, item)


@routine
def _enter(tables: Tables, shelf: int, item: int) -> None:
    slots = edit(tables.lookups, shelf)
    place = _key_of(tables, shelf, item) & (len(slots) - 1)
    while slots[place]:
        place = (place + 1) & (len(slots) - 1)
    slots[place] = item + 1


@kernel
def leave(tables: Tables, shelf: int, items: np.ndarray) -> None:
    """Take these out, before their keys change."""
    slots = edit(tables.lookups, shelf)
    tables.lookup_counts[shelf] -= len(items)
    for item in items:
        place = _place_of(tables, shelf, _key_of(tables, shelf, item))
        slots[place] = 0
        # A search stops at a free slot, so those that follow must find their places again.
        while slots[(place + 1) & (len(slots) - 1)]:
            place = (place + 1) & (len(slots) - 1)
            later, slots[place] = slots[place] - 1, 0
            _enter(tables, shelf, later)


def items_in(slots: Array[int]) -> np.ndarray:
    """All that a row of `Tables.lookups` finds."""
    return slots[np.flatnonzero(slots)] - 1
