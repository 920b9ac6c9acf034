"""Drawing a queue from the pool, in an order to play."""

import math

import numpy as np

from scoring.modes.pool import chance
from scoring.modes.radio.lately import Played
from scoring.request.query import Candidate, Key, Query
from state.derived.tallies import claim
from state.hashing import mix, slot_of, slots_for
from state.kernel import Array, Record, empty, f8, i8, kernel, routine, zeros
from state.tables import NONE, Tables

ARTIST_GAP = 4
# What is left of a turn after each track, so that a long queue comes back to its seeds' artists.
TURN_FADING = 0.98
# An artist with so many skips is left out.
SHUNNING_SKIPS = 3
_BEST_SPACING = ARTIST_GAP + 1.0


class _Turns(Record):
    key: i8  # the artist plus one
    last: i8
    turns: f8
    skips: i8  # less the listens since
    discount: f8
    is_seed: bool
    queued: i8


class _Draw(Record):
    value: f8
    next: i8  # the place of another of its ring


class _Ring(Record):
    first: i8
    key: i8


@routine
def _note_turn(artists: Array[_Turns], artist: int, step: int, skips: int, power: int) -> None:
    """Each turn lowers an artist's weight. One, two and three skips divide it by 2, 8 and 64."""
    if artist != NONE:
        it = slot_of(artists, artist)
        it.turns = 1 + it.turns * TURN_FADING ** float(step - it.last)
        it.key, it.last, it.skips = artist + 1, step, max(0, it.skips + skips)
        it.discount = 0.5 ** (min(it.skips, 8) * (min(it.skips, 8) + 1) / 2) / (1 + it.turns) ** (
            1 if it.is_seed else power
        )


@routine
def _note_played(
    tables: Tables, played: Array[Played], artists: Array[_Turns], songs: Array[Key], power: int
) -> None:
    """A track's listen or skip counts once, since `recent` may tell of what is stored too."""
    counted = zeros(len(songs), Key)
    for step, play in enumerate(played):
        skips = 1 if play.skipped else -1
        if play.track >= 0:
            song, event = tables.tracks[play.track].song, 2 * play.track + play.skipped
            claim(slot_of(songs, song), song)
            skips *= claim(slot_of(counted, event), event)
        _note_turn(artists, play.artist, step, skips, power)


@routine
def _spacing(entry: Candidate, artist: _Turns, step: int) -> float:
    """The distance from its artist's last turn. A filler is only better than no gap at all."""
    gap = min(_BEST_SPACING, step - artist.last) if artist.key else _BEST_SPACING
    if entry.is_filler:
        return 1 + gap / 10 if gap > 1 else 0.5
    return gap


@routine
def _best_of_ring(draws: Array[_Draw], start: int) -> int:
    """The place of the largest draw, or NONE if all are spent."""
    best, place = start, draws[start].next
    while place != start:
        best = place if draws[place].value > draws[best].value else best
        place = draws[place].next
    return best if draws[best].value > 0 else NONE


@routine
def _join_rings(pool: Array[Candidate], draws: Array[_Draw]) -> Array[int]:
    """An artist's fillers, and their other entries, each make a ring. Returns each ring's best.

    Only those can be next, so a long queue need not go through the whole pool for each track.
    """
    rings, bests, count = zeros(slots_for(len(pool)), _Ring), empty(len(pool), i8), 0
    for place, entry in enumerate(pool):
        kind = 2 * (entry.artist + 1) + entry.is_filler
        ring = slot_of(rings, kind)
        if claim(ring, kind):
            ring.first, bests[count], draws[place].next = place, place, place
            count += 1
        else:
            draws[place].next, draws[ring.first].next = draws[ring.first].next, place
    for at in range(count):
        bests[at] = _best_of_ring(draws, bests[at])
    return bests[:count]


@routine
def _next_place(
    tables: Tables,
    pool: Array[Candidate],
    draws: Array[_Draw],
    bests: Array[int],
    artists: Array[_Turns],
    songs: Array[Key],
    step: int,
    most_skips: int,
    most_queued: int,
) -> tuple[int, float]:
    """The new song with the best discounted draw among the best spaced, and its spacing."""
    best, best_spacing, best_draw = NONE, 0.0, 0.0
    for ring in range(len(bests)):
        while bests[ring] != NONE:
            place = bests[ring]
            if best_spacing == _BEST_SPACING and draws[place].value <= best_draw:
                break
            artist = slot_of(artists, pool[place].artist)
            spacing = _spacing(pool[place], artist, step)
            draw = draws[place].value * (artist.discount if artist.key else 1.0)
            if spacing < best_spacing or (spacing == best_spacing and draw <= best_draw):
                break
            if artist.skips > most_skips or artist.queued == most_queued:
                bests[ring] = NONE
            elif slot_of(songs, tables.tracks[pool[place].track].song).key:
                draws[place].value = 0
                bests[ring] = _best_of_ring(draws, place)
            else:
                best, best_spacing, best_draw = place, spacing, draw
    return best, best_spacing


@kernel
def arrange(
    tables: Tables,
    query: Query,
    played: Array[Played],
    n: int,
    luck: int,
    is_seeded: bool,
    shuns: bool,
) -> tuple[np.ndarray, bool]:
    """Put the queue in the answer. Returns its reasons, and whether an artist followed itself.

    An entry's draw is its weight over an exponential variate, so it wins in proportion to that.
    """
    pool, size = query.pool[0], slots_for(len(played) + len(query.seeds[0]) + n)
    artists, songs, draws = zeros(size, _Turns), zeros(size, Key), empty(len(pool), _Draw)
    # Near seeds a few artists have most of the weight, so the turns of all but theirs cost more.
    power = 6 if is_seeded else 1
    for seed in query.seeds[0]:
        if is_seeded and seed.artist != NONE:
            it = slot_of(artists, seed.artist)
            it.key, it.last, it.discount, it.is_seed = seed.artist + 1, -ARTIST_GAP - 1, 1, True
    _note_played(tables, played, artists, songs, power)
    for place, entry in enumerate(pool):
        variate = chance(luck, mix(tables.tracks[entry.track].tiebreak, entry.reason))
        factor = 1 + variate if entry.is_filler else -1 / math.log(variate)
        draws[place].value = entry.weight * factor
    bests = _join_rings(pool, draws)
    reasons, found, is_crowded = np.empty(n, np.int64), 0, False
    while found < n:
        step, most_skips = len(played) + found, SHUNNING_SKIPS - 1 if shuns else len(played)
        most = query.asked.max_per_artist or n
        place, spacing = _next_place(
            tables, pool, draws, bests, artists, songs, step, most_skips, most
        )
        if place == NONE:
            break
        entry, is_crowded = pool[place], is_crowded or spacing <= 1
        query.tracks[found], reasons[found] = entry.track, entry.reason
        query.scores[found] = 0 if entry.is_filler else entry.weight
        song = tables.tracks[entry.track].song
        claim(slot_of(songs, song), song)
        _note_turn(artists, entry.artist, step, 0, power)
        slot_of(artists, entry.artist).queued += entry.artist != NONE
        found += 1
    return reasons[:found], is_crowded
