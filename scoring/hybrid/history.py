"""Evidence from the listener's own timeline: what they play around the seeds, and lately."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from scoring.hybrid.evidence import AUTOPLAY_TRUST, Evidence, facts_of, of_track
from scoring.hybrid.names import CONTEXT, FACT, TRACK
from scoring.hybrid.neighbours import CLOSENESS
from scoring.request.query import Query
from state.derived.sessions import first_at
from state.derived.timeline import artist_key
from state.kernel import routine
from state.runtime.intrinsics import int64, prefetch
from state.runtime.lanes import LANES, matches
from state.runtime.rows import Array, Record
from state.tables import DAY, NONE, Tables

SEARCHED_PLAYS = 32_768
SEEDS_SEARCHED = 3
# How many earlier listens count: of the last seed, of each other seed, and of their artists.
LISTENS_OF_LAST_SEED = 12
LISTENS_OF_SEED = 4
LISTENS_OF_LAST_ARTIST = 160
LISTENS_OF_ARTIST = 40
MOST_MATCHES = 2000
RECENT_PLAYS = 200
LATEST_PLAYS = 30
BEFORE = 4
AFTER = 8
HALF_WEIGHT_DAYS = 60


@routine
def _trust(entry: Record) -> float:
    return AUTOPLAY_TRUST if entry.autoplay else 1.0


@routine
def _read_around(
    evidence: Evidence,
    timeline: Array,
    keys: Array,
    anchor: int,
    seeds: Array,
    weight: float,
    back: int,
    gap: int,
) -> None:
    """Credit the listens before and after an earlier listen of the seed `back` from the last."""
    in_order = 0
    for direction in (-1, 1):
        place, distance, time = anchor + direction, 0, int64(timeline[anchor].time)
        reach, side = (AFTER, TRACK.own_after) if direction > 0 else (BEFORE, TRACK.own_before)
        while 0 <= place < len(keys) and distance < reach and abs(place - anchor) < 4 * reach:
            entry, key = timeline[place], keys[place]
            if abs(entry.time - time) > gap:
                break
            place, time = place + direction, int64(entry.time)
            if key == NONE:
                continue
            found, vote = of_track(evidence, entry.track, key), weight * _trust(entry)
            found[side] += vote * CLOSENESS[distance] * CLOSENESS[back]
            distance += 1
            if direction < 0:
                seed = len(seeds) - 1 - back - distance
                if in_order == distance - 1 and seed >= 0:
                    in_order += seeds[seed].track == entry.track
            elif distance == back + 1:
                if back:
                    found[TRACK.own_aligned] += vote * (1 + in_order) / back
                else:
                    found[TRACK.own_next] += vote
                    found[TRACK.own_next_in_order] += vote * in_order


@routine
def _places_of(keys: Array, wanted: Array, places: Array) -> Array:
    """The latest places that hold one of three keys, latest first."""
    first, second, third = wanted[0], wanted[1], wanted[2]
    stop, count = len(keys), 0
    while stop >= max(LANES, len(keys) - SEARCHED_PLAYS) and count < MOST_MATCHES:
        stop -= LANES
        prefetch(keys, stop - 32 * LANES)
        found = (
            matches(keys, stop, first) | matches(keys, stop, second) | matches(keys, stop, third)
        )
        while found:
            bit = 63 - leading_zeros(found)
            found ^= 1 << bit
            places[count] = stop + bit
            count += 1
    for place in range(stop - 1 if stop < LANES else -1, -1, -1):
        places[count] = place
        count += keys[place] == first or keys[place] == second or keys[place] == third
    return places[:count]


@routine
def _search(evidence: Evidence, timeline: Array, keys: Array, seeds: Array, gap: int) -> None:
    """Go back through the listens by the last seeds' artists."""
    wanted, tracks, listens, by_artist = np.zeros((4, SEEDS_SEARCHED), np.int32)
    for back in range(SEEDS_SEARCHED):
        wanted[back] = tracks[back] = -(1 << 31)  # matches nothing
        if back < len(seeds):
            seed = seeds[len(seeds) - 1 - back]
            tracks[back] = seed.track
            if seed.track >= 0 or seed.artist != NONE:
                wanted[back] = artist_key(seed.track, seed.artist)
    # Ages count from the last play, so that a long absence leaves a listener's taste as it was.
    now = int64(timeline[len(keys) - 1].time)
    places = _places_of(keys, wanted, evidence.shortlist)
    for at, place in enumerate(places):
        prefetch(timeline, places[min(at + 24, len(places) - 1)])
        entry, key = timeline[place], keys[place]
        by = 0 if key == wanted[0] else 1 if key == wanted[1] else 2
        lately = HALF_WEIGHT_DAYS * DAY / (HALF_WEIGHT_DAYS * DAY + now - entry.time)
        for back in range(SEEDS_SEARCHED):
            most = LISTENS_OF_SEED if back else LISTENS_OF_LAST_SEED
            if entry.track == tracks[back] and listens[back] < most:
                weight = (0.25 + lately) / (1 + listens[back] / 4)
                _read_around(evidence, timeline, keys, place, seeds, weight, back, gap)
                listens[back] += 1
        if by_artist[by] < (LISTENS_OF_ARTIST if by else LISTENS_OF_LAST_ARTIST):
            by_artist[by] += 1
            vote = (0.1 + lately) * _trust(entry) * CLOSENESS[2 * by]
            of_track(evidence, entry.track, key)[TRACK.own_by_artist] += vote
            if by == 0 and place + 1 < len(keys) and timeline[place + 1].time <= entry.time + gap:
                facts_of(evidence, keys[place + 1])[FACT.artist_own_follows] += vote


@routine
def _read_recent(evidence: Evidence, timeline: Array, keys: Array) -> None:
    listens = stays = repeats = 0
    after = NONE
    for place in range(len(keys) - 1, max(-1, len(keys) - 1 - RECENT_PLAYS), -1):
        entry, key = timeline[place], keys[place]
        if key == NONE:
            continue
        found = of_track(evidence, entry.track, key)
        repeats += found[TRACK.own_recent] > 0
        found[TRACK.own_recent] += _trust(entry) * 50 / (50 + listens)
        if listens < LATEST_PLAYS:
            facts_of(evidence, key)[FACT.artist_own_lately] += _trust(entry) * CLOSENESS[listens]
        stays += key == after
        after = key
        listens += 1
    evidence.context[CONTEXT.habit_of_staying] = 8 * stays / (1 + listens)
    evidence.context[CONTEXT.habit_of_repeating] = 8 * repeats / (1 + listens)


@routine
def gather_from_history(tables: Tables, query: Query, evidence: Evidence, seeds: Array) -> int:
    """Returns how many reports the listener has from before this session."""
    asked = query.asked
    if asked.user == NONE:
        return 0
    timeline, keys = tables.timeline[asked.user], tables.timeline_artists[asked.user]
    if asked.session != NONE and not asked.session_over:
        keys = keys[: first_at(timeline, tables.sessions[asked.session].start)]
    if len(keys) == 0:
        return 0
    _read_recent(evidence, timeline, keys)
    _search(evidence, timeline, keys, seeds, tables.rules.session_gap)
    last = timeline[len(keys) - 1].time
    evidence.context[CONTEXT.history] = len(keys) / 100
    evidence.context[CONTEXT.history_age] = min(30, max(0, asked.at - last) / DAY) if last else 0
    return len(keys)
