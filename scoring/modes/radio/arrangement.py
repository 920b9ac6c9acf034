"""Putting a pool of tracks in an order to play."""

import numpy as np

from scoring.modes.radio.lately import Played
from scoring.request.query import Query
from scoring.sums import Sums, add, clear, value_of
from state.hashing import slot_of, slots_for
from state.kernel import Array, Record, empty, f8, i4, i8, kernel, routine, zeros
from state.tables import NONE, Tables

ARTIST_GAP = 4


class _Song(Record):
    key: i8


@routine
def _next_place(
    tables: Tables,
    pool: Array[int],
    weights: Array[float],
    last_turn: Array[int],
    songs: Array[_Song],
    step: int,
) -> int:
    """The heaviest new song among those with the longest gap, up to the gap that is wanted."""
    best, best_gap, best_weight = NONE, 0, -1.0
    for place in range(len(pool)):
        weight, gap = weights[place], min(ARTIST_GAP + 1, step - last_turn[place])
        if ((gap > best_gap) | ((gap == best_gap) & (weight > best_weight))) & (weight >= 0):
            if not slot_of(songs, tables.tracks[pool[place]].song).key:
                best, best_gap, best_weight = place, gap, weight
            else:
                weights[place] = -1
    return best


@kernel
def arrange(
    tables: Tables,
    query: Query,
    weights: Array[float],
    played: Array[Played],
    n: int,
    turns: Sums,
    last: Sums,
) -> tuple[np.ndarray, bool]:
    """The places in the pool to play, in order, and whether artists had to come too close.

    Each is the heaviest track, discounted by its artist's turns so far, that keeps the gap.
    """
    pool, songs = query.tracks[: query.asked.found], zeros(slots_for(len(played) + n), _Song)
    queue, size, crowded = np.empty(n, np.int64), 0, False
    # For each place: its artist, its weight by now (-1 once taken), and its artist's last turn.
    artists, current = empty(len(pool), i4), zeros(len(pool), f8)
    last_turn = empty(len(pool), i4)
    for place in range(len(pool)):
        artists[place], last_turn[place] = tables.tracks[pool[place]].artist, -ARTIST_GAP
        current[place] = weights[place] if place < len(weights) else 0.0
    for step in range(1, len(played) + n + 1):
        if step <= len(played):
            track, artist = played[step - 1].track, played[step - 1].artist
        else:
            best = _next_place(tables, pool, current, last_turn, songs, step)
            if best == NONE:
                break
            crowded |= step - last_turn[best] <= ARTIST_GAP
            queue[size], query.scores[best], current[best] = best, current[best], -1
            size += 1
            track, artist = pool[best], artists[best]
        if track >= 0:
            slot_of(songs, tables.tracks[track].song).key = tables.tracks[track].song + 1
        if artist != NONE:
            # A turn fades, so that a long queue comes back to its seeds' artists.
            since = step - value_of(last, artist)
            add(turns, artist, 1 + value_of(turns, artist) * (0.98**since - 1))
            add(last, artist, since)
            for place in range(len(pool)):
                if artists[place] == artist:
                    last_turn[place] = step
                    if current[place] > 0:
                        current[place] = weights[place] / (1 + value_of(turns, artist))
    clear(turns)
    clear(last)
    return queue[:size], crowded
