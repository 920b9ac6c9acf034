"""Hashes of integers, and tables that are searched by them."""

from typing import Protocol

from state.kernel import Array, prefetch, routine


class Keyed(Protocol):
    key: int  # its item plus one, or 0 in a free slot


@routine
def mix(first: int, second: int) -> int:
    """A 63-bit hash of two integers."""
    value = (first ^ (first >> 31)) * 0x2545F4914F6CDD1D + second
    value = (value ^ (value >> 29)) * 0x5851F42D4C957F2D
    return (value ^ (value >> 32)) & 0x7FFFFFFFFFFFFFFF


@routine
def slots_for(items: int) -> int:
    """A size of table that so many items fill by at most half."""
    size = 2
    while size < 2 * items:
        size *= 2
    return size


@routine
def home_of[Slot: Keyed](slots: Array[Slot], item: int) -> int:
    """Where the search for an item begins."""
    return (item * 0x2545F4914F6CDD1D >> 32) & (len(slots) - 1)


@routine
def prefetch_slot[Slot: Keyed](slots: Array[Slot], item: int) -> None:
    """A search often goes on into the next line of the cache."""
    prefetch(slots, home_of(slots, item))
    prefetch(slots, home_of(slots, item) + 64 // slots.itemsize)


@routine
def place_of[Slot: Keyed](slots: Array[Slot], item: int) -> int:
    """Of the item's slot, or else of a free one. The table's size is a power of two, with room."""
    place = home_of(slots, item)
    while slots[place].key != 0 and slots[place].key != item + 1:
        place = (place + 1) & (len(slots) - 1)
    return place


@routine
def slot_of[Slot: Keyed](slots: Array[Slot], item: int) -> Slot:
    return slots[place_of(slots, item)]
