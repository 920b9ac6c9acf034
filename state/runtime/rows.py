"""Rows of any length: one for each user, track or session.

Read a row as `rows[index]`, but write only to what `edit`, `resize` or `splice` return: they first
copy a row that a frozen copy shares. They may move it, so take any earlier view of it again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from state.runtime.compiling import routine
from state.runtime.memory import fit_row, own, shrink, splice_row, transfer
from state.runtime.records import Array


class Rows[Item]:
    """In a kernel, `rows[index]` is the row itself. In Python, whatever this gives is a copy."""

    __slots__ = ("_current_heads", "_heads", "_item", "_itemsize")
    # Only in a kernel.
    _heads: np.ndarray
    _itemsize: int

    def __init__(self, current_heads: Callable[[], np.ndarray], item: np.dtype) -> None:
        self._current_heads, self._item = current_heads, item

    def __len__(self) -> int:
        return len(self._current_heads())

    def __getitem__(self, index: int) -> Array[Item]:
        return self.last(index, self.size(index))

    def size(self, index: int) -> int:
        return self._current_heads().item(index)[1]

    @property
    def sizes(self) -> np.ndarray:
        """Not a copy, but it cannot be written to."""
        sizes = self._current_heads()["size"]
        sizes.flags.writeable = False
        return sizes

    def last(self, index: int, count: int) -> Array[Item]:
        """Up to so many items from the end of a row."""
        index, size = range(len(self))[index], self.size(index)
        return self._copy(index, size - min(size, count), min(size, count))

    def joined(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Some rows, end to end."""
        rows = range(len(self))[start:stop]
        return self._copy(rows.start, 0, int(self.sizes[start:stop].sum()))

    def _copy(self, row: int, skipped: int, count: int) -> Any:
        items, size = np.empty(count, self._item), self._item.itemsize
        heads = self._current_heads()
        transfer(heads, size, row, skipped * size, items.ctypes.data, items.nbytes, False)
        return items


@routine
def splice[Item](rows: Rows[Item], index: int, start: int, stop: int, count: int) -> Array[Item]:
    """Replace items `start:stop` with `count` unset ones, and return the whole row."""
    if not 0 <= index < len(rows._heads):
        raise IndexError("there is no such row")
    splice_row(rows._heads[index], rows._itemsize, start, stop, count)
    return rows[index]


@routine
def resize[Item](rows: Rows[Item], index: int, size: int) -> Array[Item]:
    kept = min(size, len(rows[index]))
    return splice(rows, index, kept, len(rows[index]), size - kept)


@routine
def edit[Item](rows: Rows[Item], index: int) -> Array[Item]:
    head = rows._heads[index]
    if head.capacity < 0:
        own(head, rows._itemsize, head.size)
    return rows[index]


@routine
def truncate[Item](rows: Rows[Item], index: int, size: int) -> None:
    """Keep a row's first items, and all of its memory."""
    rows._heads[index].size = min(max(0, size), len(edit(rows, index)))


@routine
def is_full[Item](rows: Rows[Item], index: int) -> bool:
    """Whether the row has to move before it can grow."""
    return rows._heads[index].size >= rows._heads[index].capacity


@routine
def reserve[Item](rows: Rows[Item], index: int, spare: int) -> None:
    """Have room for so many more items, and not for far more."""
    head = rows._heads[index]
    shrink(head, rows._itemsize, head.size + max(0, spare))
    own(head, rows._itemsize, head.size + max(0, spare))


@routine
def fit[Item](rows: Rows[Item], index: int, spare: int) -> None:
    """Have room for just so many more items."""
    head = rows._heads[index]
    fit_row(head, rows._itemsize, head.size + max(0, spare))


@routine
def grow[Item](rows: Rows[Item], index: int) -> Array[Item]:
    """Add one unset item to the end, and return the whole row."""
    head = rows._heads[index]
    if head.size >= head.capacity:
        own(head, rows._itemsize, head.size + 1)
    head.size += 1
    return rows[index]


@routine
def push(rows: Rows[int], value: int) -> None:
    """Append to the only row of a field."""
    row = grow(rows, 0)
    row[len(row) - 1] = value
