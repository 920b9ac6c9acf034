"""`KernelArrays` as they were at one moment, and as blocks of bytes."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from state.runtime import memory
from state.runtime.arrays import KernelArrays, RowColumn
from state.runtime.rows import Rows

_ALIGNMENT = 64


def frozen_bytes(group: KernelArrays) -> int:
    """How much memory freezing copies."""
    sizes = (group.length(it.per) * it.stored.itemsize for it in group.kept.values())
    return sum(sizes) + _ALIGNMENT * len(group.kept)


class Frozen:
    """Columns are copied at once, into `room` if they fit. A row is copied when it changes.

    `undisturbed` copies nothing: the group must then not change until this is closed.
    """

    def __init__(
        self, group: KernelArrays, room: np.ndarray | None = None, undisturbed: bool = False
    ) -> None:
        if group._is_frozen:
            raise RuntimeError("there is a snapshot already: close it before taking another")
        self._group, self.lengths = group, dict(zip(group.kinds, group.lengths(), strict=True))
        self._copies = {name: group._in_use(field) for name, field in group.kept.items()}
        self._shares_rows = not undisturbed
        if undisturbed:
            return
        if room is None or len(room) < frozen_bytes(group):
            room = np.empty(frozen_bytes(group), np.uint8)
        group._is_frozen = True
        for name, array in self._copies.items():
            copy, room = room[: array.nbytes], room[array.nbytes + -array.nbytes % _ALIGNMENT :]
            if isinstance(group.fields[name], RowColumn):
                memory.share(array, copy.view(array.dtype))
            else:
                copy[:] = array.view(np.uint8)
            self._copies[name] = copy.view(array.dtype)

    def close(self) -> None:
        copies, self._copies = self._copies, {}
        if self._shares_rows:
            self._shares_rows = self._group._is_frozen = False
            for name, copy in copies.items():
                if isinstance(self._group.fields[name], RowColumn):
                    memory.unshare(self._group._buffers[name], copy)

    def __getitem__(self, name: str) -> Any:
        """A field's `Rows`, or else its array."""
        field = self._group.fields[name]
        if isinstance(field, RowColumn):
            return Rows(partial(self._copy, name), field.item)
        return self._copy(name)

    def blocks(self, size: int) -> Iterator[tuple[str, bytes]]:
        """Each field in turn, as one or more blocks under its name."""
        for name, field in self._group.kept.items():
            if not isinstance(field, RowColumn):
                yield from _blocks(name, self._copy(name), size)
                continue
            yield from _blocks(f"{name}:sizes", self._copy(name)["size"].copy(), size)
            buffer, row, offset = np.empty(size, np.uint8), 0, 0
            while True:
                row, offset, copied = memory.transfer(
                    self._copy(name),
                    field.item.itemsize,
                    row,
                    offset,
                    buffer.ctypes.data,
                    size,
                    False,
                )
                yield name, buffer[:copied].tobytes()
                if copied < size:
                    break

    def _copy(self, name: str) -> np.ndarray:
        if not self._copies:
            raise ValueError("the snapshot is closed")
        return self._copies[name]


def _blocks(name: str, array: np.ndarray, size: int) -> Iterator[tuple[str, bytes]]:
    data = array.view(np.uint8)
    for start in range(0, len(data) or 1, size):
        yield name, data[start : start + size].tobytes()


def thaw(group: KernelArrays, lengths: dict[str, int], blocks: Iterable[tuple[str, bytes]]) -> None:
    """Fill a new group from a frozen one's blocks. A ValueError says what they lack."""
    if lengths.keys() != group.kinds.keys():
        raise ValueError(f"it counts other things than {', '.join(group.kinds)}")
    for kind, length in lengths.items():
        # Untouched room is free, and spares the first new track or user a copy of every column.
        group.reserve(kind, length if kind == "one" else 2 * length)
        group.extend(kind, length)
    parts = groupby(blocks, lambda block: block[0])

    def blocks_of(wanted: str) -> Iterator[bytes]:
        name, some = next(parts, ("", iter(())))
        if name != wanted:
            raise ValueError(f"it lacks the table {wanted}")
        return (block for _, block in some)

    for name, field in group.kept.items():
        array = group._in_use(field)
        if isinstance(field, RowColumn):
            sizes = np.empty(len(array), np.int32)
            _fill(name, sizes, blocks_of(f"{name}:sizes"))
            _fill_rows(name, array, sizes, field.item.itemsize, blocks_of(name))
        else:
            _fill(name, array, blocks_of(name))
    for name, _ in parts:
        raise ValueError(f"it has an unknown table {name}")


def _fill(name: str, array: np.ndarray, blocks: Iterable[bytes]) -> None:
    data = b"".join(blocks)
    _check_size(name, len(data), array.nbytes)
    array.view(np.uint8)[:] = np.frombuffer(data, np.uint8)


def _fill_rows(
    name: str, heads: np.ndarray, sizes: np.ndarray, itemsize: int, blocks: Iterable[bytes]
) -> None:
    if sizes.min(initial=0) < 0:
        raise ValueError(f"a row of {name} has a negative size")
    heads["size"] = sizes
    memory.allocate(heads, itemsize)
    row = offset = found = 0
    for block in blocks:
        address = np.frombuffer(block, np.uint8).ctypes.data
        row, offset, _ = memory.transfer(heads, itemsize, row, offset, address, len(block), True)
        found += len(block)
    _check_size(name, found, int(sizes.sum()) * itemsize)


def _check_size(name: str, found: int, expected: int) -> None:
    if found != expected:
        raise ValueError(f"the table {name} has {found:,} bytes, not {expected:,}")
