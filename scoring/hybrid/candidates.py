"""From the seeds to a shortlist of the tracks most likely to come next."""

import numpy as np

from scoring.heap import ENTRY, bracket, offer
from scoring.hybrid.evidence import (
    ARTIST,
    ARTIST_KINDS,
    CONTEXT,
    SEEDS,
    TRACK,
    TRACK_KINDS,
    Evidence,
    artist_slot,
    forget_request,
    of_artist,
    of_track,
    track_slot,
)
from scoring.hybrid.history import gather_from_history
from scoring.hybrid.neighbours import gather_from_neighbours
from scoring.query import Query, allowed
from state.kernel import routine, vectorised
from state.machine import prefetch
from state.rows import Array
from state.tables import NONE, Tables

LIKELY_ARTISTS = 12
HITS = 120
LEAST_HITS = 3
MOST_HITS_TRIED = 1000

# How much each kind of evidence, as a share of its total, says before the ranker has looked.
TRACK_PRIOR = np.zeros(TRACK_KINDS, np.float32)
TRACK_PRIOR[[TRACK.next, TRACK.own_next]] = 0.5
TRACK_PRIOR[[TRACK.next_in_order, TRACK.own_next_in_order, TRACK.aligned, TRACK.own_aligned]] = 0.2
TRACK_PRIOR[[TRACK.after, TRACK.own_after, TRACK.knn, TRACK.own_knn, TRACK.own_by_artist]] = 1
TRACK_PRIOR[[TRACK.before, TRACK.own_before, TRACK.fresh_knn]] = 0.4
TRACK_PRIOR[[TRACK.own_recent]] = 1
TRACK_PRIOR[[TRACK.hit]] = 2
ARTIST_PRIOR = np.zeros(ARTIST_KINDS, np.float32)
ARTIST_PRIOR[[ARTIST.in_session, ARTIST.in_session_lately]] = 1, 2
ARTIST_PRIOR[[ARTIST.follows, ARTIST.near, ARTIST.own_follows, ARTIST.own_near]] = 0.3
ARTIST_PRIOR[[ARTIST.own_recent, ARTIST.own_lately]] = 0.2
SEED_PRIOR = 0.01


@routine
def _read_seeds(tables: Tables, evidence: Evidence, seeds: Array) -> None:
    context, last = evidence.context, seeds[-1]
    run, known, repeated = True, 0, 0
    for back in range(1, len(seeds) + 1):
        seed = seeds[-back]
        if seed.track >= 0:
            prefetch(tables.index.heads, seed.track)
            candidate = evidence.candidates[track_slot(evidence, seed.track, seed.artist)]
            known += 1
            repeated += candidate.repeats > 0
            candidate.repeats += 1
            if not candidate.back:
                candidate.back = back
        by_artist = of_artist(evidence, artist_slot(evidence, seed.artist))
        by_artist[ARTIST.in_session] += 1
        by_artist[ARTIST.in_session_lately] += 1 / back**2
        run &= seed.artist == last.artist != NONE
        context[CONTEXT.artist_run] += run
        if back < len(seeds) and seeds[-back - 1].artist == seed.artist != NONE:
            context[CONTEXT.stays_with_artist] += 8 / (len(seeds) - 1)
            context[CONTEXT.stays_lately] += 8 / (back * (back + 1))
    context[CONTEXT.session_length] = len(seeds)
    context[CONTEXT.seeds_known] = 8 * known / len(seeds)
    context[CONTEXT.seeds_repeated] = 8 * repeated / len(seeds)
    for seed in seeds[-12:]:
        if seed.track >= 0:
            for line in range(1, 17, 4):
                prefetch(tables.index[seed.track], len(tables.index[seed.track]) - line)


@vectorised
def totals_of(values: Array, kinds: int, count: int) -> Array:
    """Of each kind of evidence, over all slots but the spare."""
    totals = np.zeros(kinds, np.float32)
    for slot in range(1, count):
        for kind in range(kinds):
            totals[kind] += values[slot * kinds + kind]
    return totals


@vectorised
def _mix(values: Array, prior: Array, count: int, mixed: Array) -> None:
    kinds = len(prior)
    weights = totals_of(values, kinds, count)
    for kind in range(kinds):
        weights[kind] = prior[kind] / (weights[kind] + np.float32(0.5))
    for slot in range(1, count):
        total = np.float32(1e-9)
        for kind in range(kinds):
            total += values[slot * kinds + kind] * weights[kind]
        mixed[slot] = total


@routine
def _gather_hits(tables: Tables, query: Query, evidence: Evidence, picky: bool) -> None:
    """Share a number of hits among the likeliest artists."""
    likelihoods = evidence.priors
    _mix(evidence.of_artists, ARTIST_PRIOR, evidence.used.artists, likelihoods)
    likely, count = np.empty(LIKELY_ARTISTS, ENTRY), 0
    for slot in range(1, evidence.used.artists):
        if count < LIKELY_ARTISTS or likelihoods[slot] > likely[0].score:
            count = offer(likely, count, likelihoods[slot], -slot, evidence.artists[slot])
    total = 0.0
    for artist in likely[:count]:
        total += artist.score
        prefetch(tables.hits[artist.item], 0)
    for artist in likely[:count]:
        share = artist.score / total
        wanted, taken = LEAST_HITS + int(share * HITS), 0
        for hit in tables.hits[artist.item][:MOST_HITS_TRIED]:
            if picky and not allowed(tables, query, hit.item):
                continue
            found = of_track(evidence, track_slot(evidence, hit.item, artist.item))
            found[TRACK.hit] = 8 * share / (8 + taken)
            taken += 1
            if taken == wanted:
                break


@routine
def _newest_start(tables: Tables) -> int:
    for day in range(tables.count.days - 1, -1, -1):
        if len(tables.day_sessions[day]):
            return tables.day_sessions[day][-1].start
    return 0


@routine
def shortlist(tables: Tables, query: Query, evidence: Evidence, size: int) -> Array:
    """The slots of at most `size` allowed candidates."""
    forget_request(evidence)
    asked, seeds = query.asked, query.seeds[0][-SEEDS:]
    if len(seeds) == 0:
        return evidence.shortlist[:0]
    picky = asked.picky
    # A log that has stood still is as fresh as it was when it stopped.
    evidence.used.clock = min(asked.at, _newest_start(tables))
    _read_seeds(tables, evidence, seeds)
    gather_from_history(tables, query, evidence, seeds)
    gather_from_neighbours(tables, query, evidence, seeds)
    _gather_hits(tables, query, evidence, picky)
    count, priors = evidence.used.candidates, evidence.priors
    _mix(evidence.of_tracks, TRACK_PRIOR, count, priors)
    for slot in range(1, count):
        candidate = evidence.candidates[slot]
        if candidate.back:
            priors[slot] += SEED_PRIOR
        if picky and not allowed(tables, query, candidate.track):
            priors[slot] = 0
    low, high = bracket(priors[1:count], size)
    room = size
    for prior in priors[1:count]:
        room -= prior > high
    chosen, taken = evidence.shortlist, 0
    for slot in range(1, count):
        close = (low <= priors[slot]) & (0 < priors[slot] <= high) & (room > 0)
        room -= close
        chosen[taken] = slot
        taken += close | (priors[slot] > high)
    for slot in chosen[:taken]:
        prefetch(tables.tracks, evidence.candidates[slot].track)
        prefetch(query.banned, evidence.candidates[slot].track)
    kept = 0
    for slot in chosen[:taken]:
        chosen[kept] = slot
        kept += allowed(tables, query, evidence.candidates[slot].track)
    return chosen[:kept]
