"""The routines that signals share."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from scoring.heap import ENTRY, best_first, offer
from scoring.query import Query
from scoring.sums import Sums, add, clear
from state.kernel import routine
from state.machine import int64, prefetch
from state.rows import Array, RowsField
from state.tables import NONE, Tables

# How many items ahead a loop starts to load what it will need.
AHEAD = 8
_CACHE_LINE = 64
# An index of this type is not checked for counting from the end.
unsigned: Callable[[Any], int] = np.uint32  # type: ignore[assignment]


@routine
def add_at(sums: Sums, size: int, item: int, value: float) -> int:
    """`add` with no branch, for inner loops. The caller keeps the size, and stores it at last."""
    place = int64(sums.places[item])
    new = int64(place == 0)
    place += new * (size + 1)
    sums.values[size] = 0.0
    sums.places[item], sums.items[size] = place, item
    sums.values[place - 1] += value
    return size + new


@routine
def count_at(counts: Array, items: Array, size: int, item: int, count: int) -> int:
    """Faster still: count in the `places` of empty sums, and then `settle` them.

    An item's first count must be positive.
    """
    before = counts[unsigned(item)]
    counts[unsigned(item)], items[unsigned(size)] = before + count, item
    return size + (before == 0)


@routine
def settle(sums: Sums, size: int, unit: float) -> None:
    """Turn counts into sums."""
    places, items, values = sums.places, sums.items, sums.values
    for place in range(size):
        item = unsigned(items[place])
        values[place], places[item] = places[item] * unit, place + 1
    sums.state.size = size


@routine
def load(row: Array) -> None:
    """Start loading a whole row. Many loads at once are far faster than a few ahead."""
    step = _CACHE_LINE // row.itemsize
    for place in range(0, len(row) + step - 1, step):
        prefetch(row, place)


@routine
def exactly(weight: float, bits: int) -> float:
    """The nearest multiple of 2**-bits. Sums of such, below 2**(53 - bits), are free of order."""
    return math.floor(weight * (1 << bits) + 0.5) / (1 << bits)


@routine
def add_partners(rows: RowsField, item: int, weight: float, sums: Sums) -> None:
    """Add weight × the sessions that an item shares with each other. The weight is `exactly`."""
    size = sums.state.size
    for pair in rows[item]:
        size = add_at(sums, size, pair.item, pair.count * weight)
    sums.state.size = size


@routine
def seed_tracks(query: Query, plays: int, seen: Sums) -> Array:
    """The different tracks of the last plays of `h`, but for those that the catalogue lacks."""
    for seed in query.seeds[0][-plays:]:
        if seed.track >= 0:
            add(seen, seed.track, 1.0)
    return take_items(seen)


@routine
def unknown_seeds(query: Query, plays: int) -> int:
    """How many different tracks of `h` the catalogue lacks."""
    seeds, count = query.seeds[0][-plays:], 0
    for at in range(len(seeds)):
        if seeds[at].track < 0:
            first = 0
            while seeds[first].track != seeds[at].track:
                first += 1
            count += first == at
    return count


@routine
def take_items(sums: Sums) -> Array:
    items = np.empty(sums.state.size, np.int32)
    for place in range(len(items)):
        items[place] = sums.items[place]
    clear(sums)
    return items


@routine
def add_seed_artists(query: Query, plays: int, artists: Sums) -> None:
    """Count each artist's plays among the last of `h`."""
    for seed in query.seeds[0][-plays:]:
        if seed.artist != NONE:
            add(artists, seed.artist, 1.0)


@routine
def earlier_sessions(tables: Tables, query: Query, count: int) -> Array:
    """The newest sessions of `lth`, newest first."""
    asked = query.asked
    total = 0 if asked.user == NONE else len(tables.user_sessions[asked.user])
    sessions, size = np.empty(min(count, total), np.int32), 0
    while total and size < count:
        total -= 1
        sessions[size] = tables.user_sessions[asked.user][total].session
        size += sessions[size] != asked.session
    return sessions[:size]


@routine
def take_best_artists(tables: Tables, artists: Sums, count: int, by_sessions: bool) -> Array:
    """Empty the sums, and return the largest few; with `by_sessions`, of sum × sessions."""
    best, size = np.empty(min(count, artists.state.size), ENTRY), 0
    for place in range(artists.state.size):
        about = tables.artists[artists.items[place]]
        score = artists.values[place] * (about.sessions if by_sessions else 1)
        if score > 0 and (size < len(best) or score >= best[0].score):
            size = offer(best, size, score, about.tiebreak, place)
    for entry in best_first(best, size):
        entry.score, entry.item = artists.values[entry.item], artists.items[entry.item]
    clear(artists)
    return best[:size]


@routine
def add_hits(tables: Tables, artist: int, weight: float, depth: int, tracks: Sums) -> None:
    """Add weight × count(t) for an artist's most heard tracks."""
    hits, size = tables.hits[artist][:depth], tracks.state.size
    for hit in hits:
        prefetch(tables.tracks, hit.item)
    for hit in hits:
        size = add_at(tracks, size, hit.item, weight * tables.tracks[hit.item].sessions)
    tracks.state.size = size
