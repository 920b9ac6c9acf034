"""From names to internal ids, many at a time.

A dict waits for memory up to seven times a name, and this table once for them all. It holds only
the names' 64-bit Python hashes, so it is never stored. Among a million names, the odds that any two
are confused are one in thirty million.
"""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from state.hashing import home_of, slot_of
from state.kernel import Array, Column, KernelArrays, Record, i8, kernel, prefetch
from state.tables import NONE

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
