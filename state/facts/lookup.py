"""From a 63-bit hash of a name to its internal id.

A table holds only ids, and compares the hashes that their own records have. Among a million names,
the odds that any two are confused are one in eighteen million.
"""

import numpy as np

from state.kernel import Array, edit, fit, kernel, prefetch, resize, routine
from state.tables import ARTISTS, MENTIONS, NONE, TAGSETS, TRACKS, Tables

_AHEAD = 16


@routine
def _key_of(tables: Tables, register: int, item: int) -> int:
    if register == TRACKS:
        return tables.tracks[item].tiebreak
    if register == ARTISTS:
        return tables.artists[item].tiebreak
    if register == MENTIONS:
        return tables.mentions[item].tiebreak
    return tables.tagsets[item].tiebreak if register == TAGSETS else tables.track_names[item]


@routine
def _place_of(tables: Tables, register: int, key: int) -> int:
    """Of the key's slot, or else of a free one. A slot holds its item plus one."""
    slots = tables.lookups[register]
    place = key & (len(slots) - 1)
    while slots[place] and _key_of(tables, register, slots[place] - 1) != key:
        place = (place + 1) & (len(slots) - 1)
    return place


@routine
def item_with(tables: Tables, register: int, key: int) -> int:
    slots = tables.lookups[register]
    return slots[_place_of(tables, register, key)] - 1 if len(slots) else NONE


@routine
def track_with(tables: Tables, tiebreak: int) -> int:
    """The catalogue's track whose id has this `stable_hash`, or NONE."""
    return item_with(tables, TRACKS, tiebreak)


@routine
def artist_with(tables: Tables, tiebreak: int) -> int:
    """The catalogue's artist whose folded name has this `stable_hash`, or NONE."""
    return item_with(tables, ARTISTS, tiebreak)


@kernel
def find(tables: Tables, register: int, key: int) -> int:
    return item_with(tables, register, key)


@kernel
def find_all(tables: Tables, register: int, keys: np.ndarray, items: np.ndarray) -> int:
    """Fill `items` with ids or NONE, and return how many are NONE."""
    slots, missing = tables.lookups[register], 0
    if not len(slots):
        items[:] = NONE
        return len(keys)
    # Two rounds of loading ahead: a slot, and then the record that it names.
    for start in range(0, len(keys), _AHEAD):
        some = range(start, min(start + _AHEAD, len(keys)))
        for at in some:
            prefetch(slots, keys[at] & (len(slots) - 1))
        for at in some:
            for place in range(keys[at], keys[at] + 2):
                if register == MENTIONS:
                    prefetch(tables.mentions, slots[place & (len(slots) - 1)] - 1)
                elif register == TRACKS:
                    prefetch(tables.tracks, slots[place & (len(slots) - 1)] - 1)
        for at in some:
            items[at] = item_with(tables, register, keys[at])
            missing += items[at] == NONE
    return missing


@routine
def _seat(tables: Tables, register: int, item: int) -> None:
    slots = edit(tables.lookups, register)
    place = _key_of(tables, register, item) & (len(slots) - 1)
    while slots[place]:
        place = (place + 1) & (len(slots) - 1)
    slots[place] = item + 1


@routine
def enter(tables: Tables, register: int, item: int) -> None:
    """Let an item be found by its key, which no other has."""
    tables.lookup_counts[register] += 1
    if 3 * tables.lookup_counts[register] > 2 * len(tables.lookups[register]):
        old = tables.lookups[register].copy()
        size = max(8, 2 * len(old))
        fit(tables.lookups, register, size - len(old))
        resize(tables.lookups, register, size)[:] = 0
        for slot in old:
            if slot:
                _seat(tables, register, slot - 1)
    _seat(tables, register, item)


@routine
def leave(tables: Tables, register: int, item: int) -> None:
    """Take an item out, before its key changes."""
    slots = edit(tables.lookups, register)
    place = _place_of(tables, register, _key_of(tables, register, item))
    tables.lookup_counts[register] -= 1
    slots[place] = 0
    # A search stops at a free slot, so those that follow must find their places again.
    while slots[(place + 1) & (len(slots) - 1)]:
        place = (place + 1) & (len(slots) - 1)
        later, slots[place] = slots[place] - 1, 0
        _seat(tables, register, later)


def items_in(slots: Array[int]) -> np.ndarray:
    """All that a row of `Tables.lookups` finds."""
    return slots[np.flatnonzero(slots)] - 1
