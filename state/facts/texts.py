"""The bytes that each register holds for an item.

Neighbours share one row, a page, which spares each the 32 bytes that a row of its own would cost.
A page has where each of its texts ends, and then the texts.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from state.kernel import Rows, copy_bytes, fit, prefetch, resize, routine, splice
from state.tables import REGISTERS, Tables

ITEMS_A_PAGE = 32
ARRAY_32 = 0xDD
_HEADER = 4 * ITEMS_A_PAGE
_STRIDE = len(REGISTERS)


def joined(texts: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """As kernels take them: end to end, and their sizes."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    return np.frombuffer(bytearray().join(texts), np.uint8), sizes


def pages_for(items: int) -> int:
    return (items // ITEMS_A_PAGE + 1) * _STRIDE


def values_near(pages: Rows, register: int, items: np.ndarray, decoder: Any) -> Iterator[Any]:
    """All that the pages of these items hold. It reads a frozen copy too."""
    numbers = np.unique(items // ITEMS_A_PAGE) * _STRIDE + register
    for number in numbers[pages.sizes[numbers] > 0].tolist():
        if page := bytes(pages[number].data):
            count = len(set(np.frombuffer(page, np.uint32, ITEMS_A_PAGE).tolist()) - {0})
            yield from decoder.decode(bytes([ARRAY_32, 0, 0, 0, count]) + page[_HEADER:])


@routine
def page_of(register: int, item: int) -> int:
    return item // ITEMS_A_PAGE * _STRIDE + register


@routine
def prefetch_text(tables: Tables, register: int, item: int) -> None:
    prefetch(tables.pages[page_of(register, item)], 4 * (item % ITEMS_A_PAGE))


@routine
def text_of(tables: Tables, register: int, item: int) -> Any:
    page, at = tables.pages[page_of(register, item)], item % ITEMS_A_PAGE
    if not len(page):
        return page
    ends = page[:_HEADER].view(np.uint32)
    return page[_HEADER + (ends[at - 1] if at else 0) : _HEADER + ends[at]]


@routine
def put_text(tables: Tables, register: int, item: int, text: Any) -> None:
    """The text must not be a view of a page."""
    number, at = page_of(register, item), item % ITEMS_A_PAGE
    old = len(text_of(tables, register, item))
    if not old and not len(text):
        return
    if not len(tables.pages[number]):
        resize(tables.pages, number, _HEADER)[:] = 0
    stop = _HEADER + tables.pages[number][:_HEADER].view(np.uint32)[at]
    fit(tables.pages, number, len(text) - old)
    page = splice(tables.pages, number, stop - old, stop, len(text))
    copy_bytes(page, stop - old, text)
    ends = page[:_HEADER].view(np.uint32)
    for later in range(at, ITEMS_A_PAGE):
        ends[later] += len(text) - old
    if len(page) == _HEADER:
        resize(tables.pages, number, 0)
    fit(tables.pages, number, 0)


@routine
def ids_of(tables: Tables, register: int, item: int) -> Any:
    """A text that is a list of ids."""
    return text_of(tables, register, item).view(np.int32)


@routine
def with_id(ids: Any, place: int, item: int) -> Any:
    longer = np.empty(len(ids) + 1, np.int32)
    for at in range(len(ids)):
        longer[at + (at >= place)] = ids[at]
    longer[place] = item
    return longer


@routine
def without_id(ids: Any, item: int) -> Any:
    shorter, size = np.empty(len(ids), np.int32), 0
    for other in ids:
        shorter[size] = other
        size += other != item
    return shorter[:size]
