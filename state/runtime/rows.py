"""Growing, shrinking and copying the rows of a `Rows` field.

Each row is one allocation. Read it as `rows[index]`, but write only to what `edit`, `resize` or
`splice` return: they first copy a row that a snapshot shares. Earlier views of it then dangle.
"""

from typing import Any

import numpy as np

from state.kernel import kernel, routine
from state.runtime.intrinsics import move_bytes, reallocate, release

# In annotations of kernels: an array of records, one record, and a `Rows` field.
Array = Any
Record = Any
RowsField = Any


@routine
def _reallocate_row(head: Record, itemsize: int, capacity: int) -> None:
    shared = head.capacity < 0
    address = reallocate(0 if shared else head.address, capacity * itemsize)
    if address == 0:
        raise MemoryError
    if shared:
        move_bytes(address, head.address, min(head.size, capacity) * itemsize)
    head.address, head.capacity = address, capacity


@routine
def reserve(head: Record, itemsize: int, capacity: int) -> None:
    """Own the row, with room for this many items."""
    if capacity > head.capacity:
        _reallocate_row(head, itemsize, capacity + capacity // 4 + 2)


@routine
def _splice(head: Record, itemsize: int, start: int, stop: int, count: int) -> None:
    size = head.size + count - (stop - start)
    if size == 0:
        if head.capacity > 0:
            release(head.address)
        head.address = head.capacity = 0
    else:
        reserve(head, itemsize, max(size, head.size))
        if stop < head.size:
            target, source = (start + count) * itemsize, stop * itemsize
            move_bytes(head.address + target, head.address + source, (head.size - stop) * itemsize)
    head.size = size


@routine
def splice(rows: RowsField, index: int, start: int, stop: int, count: int) -> Array:
    """Replace items `start:stop` with `count` unset ones, and return the whole row."""
    _splice(rows.heads[index], rows.itemsize, start, stop, count)
    return rows[index]


@routine
def resize(rows: RowsField, index: int, size: int) -> Array:
    head = rows.heads[index]
    kept = min(size, head.size)
    _splice(head, rows.itemsize, kept, head.size, size - kept)
    return rows[index]


@routine
def edit(rows: RowsField, index: int) -> Array:
    head = rows.heads[index]
    if head.capacity < 0:
        reserve(head, rows.itemsize, head.size)
    return rows[index]


@kernel
def allocate(heads: Array, itemsize: int) -> None:
    """Give memory to rows that have only their sizes."""
    for head in heads:
        if head.size:
            _reallocate_row(head, itemsize, head.size + head.size // 16)


@kernel
def free(heads: Array) -> None:
    for head in heads:
        if head.capacity > 0:
            release(head.address)
        head.address = head.size = head.capacity = 0


@kernel
def share(heads: Array, frozen: Array) -> None:
    """Copy the heads for a snapshot, which from now on shares the rows."""
    for index in range(len(heads)):
        frozen[index] = heads[index]
        heads[index].capacity = -heads[index].capacity


@kernel
def unshare(heads: Array, frozen: Array) -> None:
    """End a snapshot: take back the rows that did not change, and free its copy of the others."""
    for index in range(len(frozen)):
        if heads[index].capacity < 0:
            heads[index].capacity = -heads[index].capacity
        else:
            release(frozen[index].address)


@kernel
def transfer(
    heads: Array, itemsize: int, row: int, offset: int, buffer: int, size: int, into_rows: bool
) -> tuple[int, int, int]:
    """Copy up to `size` bytes between a buffer and the rows, from a byte of one row onwards.

    Returns the row and offset to go on from, and the bytes copied.
    """
    done = 0
    while row < len(heads) and done < size:
        head = heads[row]
        count = min(size - done, head.size * itemsize - offset)
        if into_rows:
            move_bytes(head.address + offset, buffer + done, count)
        else:
            move_bytes(buffer + done, head.address + offset, count)
        done += count
        offset += count
        if offset == head.size * itemsize:
            row, offset = row + 1, 0
    return row, offset, done


def joined(heads: np.ndarray, item: np.dtype, last: int | None = None) -> np.ndarray:
    """A copy of some rows end to end, or of the last items of one, for Python to read."""
    size = int(heads["size"][0] if len(heads) == 1 else heads["size"].sum())
    items = np.empty(size if last is None else min(size, last), item)
    unread = (size - len(items)) * item.itemsize
    transfer(heads, item.itemsize, 0, unread, items.ctypes.data, items.nbytes, False)
    return items
