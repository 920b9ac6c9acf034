"""Evidence from the listener's own timeline: what they play around the seeds, and lately."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from scoring.hybrid.evidence import (
    ARTIST,
    CONTEXT,
    TRACK,
    Evidence,
    artist_slot,
    of_artist,
    of_track,
    track_slot,
)
from scoring.hybrid.lanes import LANES, matches
from scoring.hybrid.neighbours import AUTOPLAY_TRUST, CLOSENESS
from scoring.query import Query
from state.kernel import routine
from state.machine import int64
from state.rows import Array
from state.sessions import first_at
from state.tables import DAY, NONE, Tables
from state.timeline import artist_key

SEARCHED_PLAYS = 32_768
SEEDS_SEARCHED = 3
LISTENS_OF_LAST_SEED = 16
LISTENS_OF_SEED = 6
PLAYS_OF_ARTIST = 200
RECENT_PLAYS = 300
BEFORE = 4
AFTER = 8
HALF_WEIGHT_DAYS = 60


@routine
def _read_around(
    evidence: Evidence,
    timeline: Array,
    keys: Array,
    anchor: int,
    seeds: Array,
    back: int,
    weight: float,
    gap: int,
) -> None:
    """Credit the listens before and after one earlier listen of the seed `back` from the last."""
    in_order = 0
    for direction in (-1, 1):
        place, distance, time = anchor + direction, 0, int64(timeline[anchor].time)
        reach = AFTER if direction > 0 else BEFORE
        while 0 <= place < len(keys) and distance < reach and abs(place - anchor) < 4 * reach:
            moment, key = timeline[place], keys[place]
            place += direction
            if abs(moment.time - time) > gap:
                break
            time = int64(moment.time)
            if key == NONE:
                continue
            distance += 1
            found = of_track(evidence, track_slot(evidence, moment.track, key))
            vote = weight * (AUTOPLAY_TRUST if moment.autoplay else 1.0)
            if direction < 0:
                found[TRACK.own_before] += vote * CLOSENESS[distance - 1] / (1 + back)
                seed = len(seeds) - 1 - back - distance
                in_order += (
                    in_order == distance - 1 and seed >= 0 and seeds[seed].track == moment.track
                )
                continue
            found[TRACK.own_after] += vote * CLOSENESS[distance - 1] / (1 + back)
            if distance == back + 1:
                if back:
                    found[TRACK.own_aligned] += vote * (1 + in_order) / back
                else:
                    found[TRACK.own_next] += vote
                    found[TRACK.own_next_in_order] += vote * in_order
                    evidence.context[CONTEXT.in_own_order] += vote * in_order


@routine
def _search(
    evidence: Evidence, timeline: Array, keys: Array, seeds: Array, now: int, gap: int
) -> None:
    """Go back through the listens by the last seeds' artists."""
    wanted = np.full(SEEDS_SEARCHED, NONE, np.int32)
    tracks = np.full(SEEDS_SEARCHED, NONE, np.int32)
    listens, plays = np.zeros(SEEDS_SEARCHED, np.int64), np.zeros(SEEDS_SEARCHED, np.int64)
    for back in range(min(SEEDS_SEARCHED, len(seeds))):
        seed = seeds[len(seeds) - 1 - back]
        tracks[back] = seed.track
        if seed.track >= 0 or seed.artist != NONE:
            wanted[back] = artist_key(seed.track, seed.artist)
    first, second, third = wanted[0], wanted[1], wanted[2]
    stop = len(keys)
    while stop > max(0, len(keys) - SEARCHED_PLAYS):
        start = max(0, stop - LANES)
        found = (1 << stop) - 1 if stop < LANES else 0
        if stop >= LANES:
            found = matches(keys, start, first) | matches(keys, start, second)
            found |= matches(keys, start, third)
        stop = start
        while found:
            bit = 63 - leading_zeros(found)
            found ^= 1 << bit
            place = start + bit
            moment, key = timeline[place], keys[place]
            by = 0 if key == first else 1 if key == second else 2
            if key == NONE or key != wanted[by]:
                continue
            lately = 1 / (1 + (now - moment.time) / (HALF_WEIGHT_DAYS * DAY))
            for back in range(SEEDS_SEARCHED):
                most = LISTENS_OF_SEED if back else LISTENS_OF_LAST_SEED
                if moment.track == tracks[back] and listens[back] < most:
                    weight = (0.25 + lately) / (1 + listens[back] / 4)
                    _read_around(evidence, timeline, keys, place, seeds, back, weight, gap)
                    listens[back] += 1
            if plays[by] < PLAYS_OF_ARTIST >> 2 * min(by, 1):
                plays[by] += 1
                vote = (0.1 + lately) * (AUTOPLAY_TRUST if moment.autoplay else 1.0) / (1 + 2 * by)
                of_track(evidence, track_slot(evidence, moment.track, key))[
                    TRACK.own_by_artist
                ] += vote
                if (
                    by == 0
                    and place + 1 < len(keys)
                    and timeline[place + 1].time - moment.time <= gap
                ):
                    following = of_artist(evidence, artist_slot(evidence, keys[place + 1]))
                    following[ARTIST.own_follows] += vote


@routine
def _read_recent(evidence: Evidence, timeline: Array, keys: Array) -> None:
    listens = stays = repeats = 0
    after = NONE
    for place in range(len(keys) - 1, max(-1, len(keys) - 1 - RECENT_PLAYS), -1):
        moment, key = timeline[place], keys[place]
        if key == NONE:
            continue
        slot = track_slot(evidence, moment.track, key)
        found = of_track(evidence, slot)
        by_artist = of_artist(evidence, evidence.candidates[slot].artist_slot)
        vote = AUTOPLAY_TRUST if moment.autoplay else 1.0
        repeats += found[TRACK.own_recent] > 0
        found[TRACK.own_recent] += vote / (1 + listens / 50)
        by_artist[ARTIST.own_recent] += vote
        by_artist[ARTIST.own_lately] += vote / (1 + listens / 5)
        stays += key == after
        after = key
        listens += 1
    evidence.context[CONTEXT.habit_of_staying] = 8 * stays / (1 + listens)
    evidence.context[CONTEXT.habit_of_repeating] = 8 * repeats / (1 + listens)


@routine
def gather_from_history(tables: Tables, query: Query, evidence: Evidence, seeds: Array) -> None:
    asked = query.asked
    if asked.user == NONE:
        return
    timeline, keys = tables.timeline[asked.user], tables.timeline_artists[asked.user]
    if asked.session != NONE and not asked.session_over:
        keys = keys[: first_at(timeline, tables.sessions[asked.session].start)]
    if len(keys) == 0:
        return
    # Ages count from the listener's last play, so that a long absence leaves their taste as it was.
    now = int64(timeline[len(keys) - 1].time)
    _read_recent(evidence, timeline, keys)
    _search(evidence, timeline, keys, seeds, now, tables.rules.session_gap)
    evidence.context[CONTEXT.history] = len(keys) / 100
    evidence.context[CONTEXT.history_age] = min(30, max(0, asked.at - now) / DAY) if now else 0
