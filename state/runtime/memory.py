"""The memory of rows. Each is one allocation, and its head has its address, size and capacity."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from state.runtime.compiling import kernel, routine
from state.runtime.records import Record, i4, i8


class Head(Record):
    address: i8
    size: i4
    capacity: i4  # negative while a frozen copy shares the row


_reallocate = types.ExternalFunction("realloc", types.intp(types.intp, types.intp))
_release = types.ExternalFunction("free", types.void(types.intp))


@intrinsic
def _move_bytes(_typing: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy between two addresses. The ranges may overlap."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memmove(builder, target, source, args[2], 1)

    return types.void(types.intp, types.intp, types.intp), generate


@routine
def copy_bytes(target: Any, start: int, source: Any) -> int:
    """Copy into an array of bytes from a place on, and return where the copy ends."""
    if (
        not 0 <= start <= len(target) - len(source)
        or target.strides != (1,)
        or source.strides != (1,)
    ):
        raise IndexError("the bytes do not fit")
    _move_bytes(np.intp(target.ctypes.data) + start, np.intp(source.ctypes.data), len(source))
    return start + len(source)


@intrinsic
def zero_all(_typing: Any, array: Any) -> Any:
    """Make every item of a contiguous array zero, whatever its type."""
    if array.layout != "C":
        return None

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        items = context.make_array(array)(context, builder, args[0])
        cgutils.memset(builder, items.data, builder.mul(items.nitems, items.itemsize), 0)

    return types.void(array), generate


@routine
def _reallocate_row(head: Head, itemsize: int, capacity: int) -> None:
    shared = head.capacity < 0
    address = _reallocate(0 if shared else head.address, capacity * itemsize)
    if address == 0:
        raise MemoryError
    if shared:
        _move_bytes(address, head.address, min(head.size, capacity) * itemsize)
    head.address, head.capacity = address, capacity


@routine
def own(head: Head, itemsize: int, capacity: int) -> None:
    """Stop sharing the row, and have room for this many items, which is at least its size."""
    if capacity > head.capacity:
        _reallocate_row(head, itemsize, capacity + capacity // 8 + 1)


@routine
def fit_row(head: Head, itemsize: int, capacity: int) -> None:
    """As `own`, with no room to spare."""
    if capacity != head.capacity and capacity >= max(1, head.size):
        _reallocate_row(head, itemsize, capacity)


@routine
def shrink(head: Head, itemsize: int, capacity: int) -> None:
    """Give memory back if the row has far more room than this, which is at least its size."""
    if head.capacity > capacity + capacity // 5 + 2:
        _reallocate_row(head, itemsize, capacity + capacity // 16 + 1)


@routine
def splice_row(head: Head, itemsize: int, start: int, stop: int, count: int) -> None:
    if not 0 <= start <= stop <= head.size or count < 0:
        raise IndexError("a splice is outside its row")
    size = head.size + count - (stop - start)
    if size == 0:
        if head.capacity > 0:
            _release(head.address)
        head.address = head.capacity = 0
    else:
        own(head, itemsize, max(size, head.size))
        if stop < head.size and count != stop - start:
            target, source = (start + count) * itemsize, stop * itemsize
            _move_bytes(head.address + target, head.address + source, (head.size - stop) * itemsize)
    head.size = size
    shrink(head, itemsize, size)


@kernel
def allocate(heads: np.ndarray, itemsize: int) -> None:
    """Give memory to rows that have only their sizes."""
    for head in heads:
        if head.size:
            _reallocate_row(head, itemsize, head.size + head.size // 16)


@kernel
def free(heads: np.ndarray) -> None:
    for head in heads:
        if head.capacity > 0:
            _release(head.address)
        head.address = head.size = head.capacity = 0


@kernel
def free_some(heads: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        splice_row(heads[row], 0, 0, heads[row].size, 0)


@kernel
def zero_some(data: np.ndarray, itemsize: int, items: np.ndarray) -> None:
    for item in items:
        data[item * itemsize : (item + 1) * itemsize] = 0


@kernel
def share(heads: np.ndarray, frozen: np.ndarray) -> None:
    """Copy the heads for a frozen copy, which from now on shares the rows."""
    for index in range(len(heads)):
        frozen[index] = heads[index]
        heads[index].capacity = -heads[index].capacity


@kernel
def unshare(heads: np.ndarray, frozen: np.ndarray) -> None:
    """Take back the rows that did not change, and free the frozen copy of the others."""
    for index in range(len(frozen)):
        if heads[index].capacity < 0:
            heads[index].capacity = -heads[index].capacity
        else:
            _release(frozen[index].address)
        frozen[index].address = frozen[index].size = frozen[index].capacity = 0


@kernel
def transfer(
    heads: np.ndarray, itemsize: int, row: int, offset: int, buffer: int, size: int, into_rows: bool
) -> tuple[int, int, int]:
    """Copy up to `size` bytes between a buffer and the rows, from a byte of one row onwards.

    Returns the row and offset to go on from, and the bytes copied.
    """
    done = 0
    while row < len(heads) and done < size:
        head = heads[row]
        count = max(0, min(size - done, head.size * itemsize - offset))
        if into_rows:
            _move_bytes(head.address + offset, buffer + done, count)
        else:
            _move_bytes(buffer + done, head.address + offset, count)
        done += count
        offset += count
        if offset >= head.size * itemsize:
            row, offset = row + 1, 0
    return row, offset, done
