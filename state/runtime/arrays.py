"""Groups of named arrays that a kernel takes as one pointer.

A `structref` would do the same, but counts references atomically at each use of a field.

    class Example(KernelArrays):
        totals = Single(Totals)                     # one record
        tracks = Column(TrackRecord, per="tracks")  # one record for each track
        index = RowColumn(Posting, per="tracks")    # one growing row for each track

In a kernel, `example.index[track]` is an array and `example.count.tracks` the number of tracks.
"""

import weakref
from functools import partial
from typing import Any, ClassVar

import numba
import numpy as np
from numba import types

from state.runtime.lowering import GroupPointer, GroupType, RowsType
from state.runtime.memory import Head, free, free_some, zero_some
from state.runtime.records import Array
from state.runtime.rows import Rows


class Field[Item]:
    """One that is not `kept` is in no snapshot, and is blank after a restore."""

    def __init__(self, item: type[Item], per: str, kept: bool = True) -> None:
        self.stored = self.item = np.dtype(item)
        self.per, self.kept = per, kept

    def __set_name__(self, _owner: type, name: str) -> None:
        self.name = name

    def kernel_type(self) -> types.Type:
        raise NotImplementedError


class Column[Item](Field[Item]):
    """One item for each thing of a kind. New items are zero."""

    def __get__(self, group: Any, _owner: type) -> Array[Item]:
        return group._buffers[self.name][: group._lengths[group.kinds[self.per]]]

    def kernel_type(self) -> types.Type:
        return types.Array(numba.from_dtype(self.item), 1, "C")


class RowColumn[Item](Field[Item]):
    """One row of any length for each thing of a kind."""

    def __init__(self, item: type[Item], per: str, kept: bool = True) -> None:
        super().__init__(item, per, kept)
        self.stored = Head.dtype

    def __get__(self, group: Any, _owner: type) -> Rows[Item]:
        return Rows(partial(group._in_use, self), self.item)

    def kernel_type(self) -> types.Type:
        return RowsType(numba.from_dtype(self.item))


class Single[Item](Field[Item]):
    """One record."""

    def __init__(self, item: type[Item]) -> None:
        super().__init__(item, per="one")

    def __get__(self, group: Any, _owner: type) -> Item:
        return group._buffers[self.name][0]

    def kernel_type(self) -> types.Type:
        return numba.from_dtype(self.item)


class KernelArrays(GroupPointer):
    """Its memory is each kind's number of things, then each one's room, then the addresses."""

    fields: ClassVar[dict[str, Field]]
    kept: ClassVar[dict[str, Field]]
    kinds: ClassVar[dict[str, int]]
    # Only in a kernel, which may raise a count as far as its room.
    count: Any
    room: Any

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        members = {name: it for base in reversed(cls.__mro__) for name, it in vars(base).items()}
        cls.fields = {name: it for name, it in members.items() if isinstance(it, Field)}
        cls.kept = {name: it for name, it in cls.fields.items() if it.kept}
        kinds = dict.fromkeys(["one", *(field.per for field in cls.fields.values())])
        cls.kinds = {kind: slot for slot, kind in enumerate(kinds)}
        layout = [(name, it.kernel_type(), cls.kinds[it.per]) for name, it in cls.fields.items()]
        counts = numba.from_dtype(np.dtype([(kind, "i8") for kind in kinds], align=True))
        cls._numba_type_ = GroupType(cls.__name__, counts, tuple(layout))

    def __init__(self) -> None:
        self._slots = np.zeros(2 * len(self.kinds) + len(self.fields), np.int64)
        self._lengths, self._room = self._slots.data, self._slots[len(self.kinds) :].data
        super().__init__(self._slots.ctypes.data)
        self._buffers = {name: np.zeros(0, field.stored) for name, field in self.fields.items()}
        self._is_frozen = False
        self.extend("one", 1)
        if rows := {
            n: self.kinds[it.per] for n, it in self.fields.items() if type(it) is RowColumn
        }:
            # Load its kernel now: the collector may run while another loads, and LLVM then aborts.
            _free_rows(rows, self._buffers, self._lengths)
            weakref.finalize(self, _free_rows, rows, self._buffers, self._lengths).atexit = False

    def length(self, kind: str) -> int:
        return self._lengths[self.kinds[kind]]

    def lengths(self) -> list[int]:
        """In the order of `kinds`."""
        return self._lengths[: len(self.kinds)].tolist()

    def reserve(self, kind: str, room: int) -> None:
        """Make room, so that a kernel may raise the count. Untouched room takes no memory."""
        slot = self.kinds[kind]
        if room <= self._room[slot]:
            return
        room = max(room, 2 * self._room[slot])
        for place, (name, field) in enumerate(self.fields.items(), 2 * len(self.kinds)):
            if field.per == kind:
                buffer, used = np.zeros(room, field.stored), self._in_use(field).view(np.uint8)
                buffer.view(np.uint8)[: len(used)] = used
                self._buffers[name] = buffer
                self._slots[place] = buffer.ctypes.data
        self._room[slot] = room

    def extend(self, kind: str, length: int) -> None:
        """Have at least this many things of a kind."""
        if length > self.length(kind):
            self.reserve(kind, length)
            self._lengths[self.kinds[kind]] = length

    def zero(self, kind: str, ids: np.ndarray) -> None:
        """Make these things as new ones are: their items zero, and their rows empty."""
        ids = np.ascontiguousarray(ids, np.int64)
        if len(ids) and not 0 <= ids.min() <= ids.max() < self.length(kind):
            raise IndexError(f"there are no such {kind}")
        for name, field in self.fields.items():
            if field.per == kind and type(field) is RowColumn:
                free_some(self._buffers[name], ids)
            elif field.per == kind:
                zero_some(self._buffers[name].view(np.uint8), field.item.itemsize, ids)

    def _in_use(self, field: Field) -> np.ndarray:
        return self._buffers[field.name][: self._lengths[self.kinds[field.per]]]


def _free_rows(kinds: dict[str, int], buffers: dict[str, np.ndarray], lengths: memoryview) -> None:
    for name, kind in kinds.items():
        free(buffers[name][: lengths[kind]])
