"""From the seeds to a shortlist of the tracks most likely to come next."""

import numpy as np

from scoring.heap import leaders
from scoring.hybrid.evidence import SEEDS, Evidence, artist_slot, forget_request, track_slot
from scoring.hybrid.history import gather_from_history
from scoring.hybrid.names import CONTEXT, FACT, TRACK
from scoring.hybrid.neighbours import USUAL, WIDE, gather_from_neighbours
from scoring.hybrid.session import gather_from_session
from scoring.request.query import Query, allowed
from state.derived.tallies import home_of
from state.kernel import routine
from state.runtime.intrinsics import prefetch
from state.runtime.lanes import LANES, add_product, dot, load, spread, store
from state.runtime.rows import Array
from state.tables import NONE, Tables

LEAST_HISTORY = 50
LIKELY_ARTISTS = 10
HITS = 90
LEAST_HITS = 3
MOST_HITS_TRIED = 1000


def _prior(names: tuple[int, ...], **weights: float) -> np.ndarray:
    lanes = np.zeros(LANES, np.float32)
    lanes[[getattr(names, name) for name in weights]] = list(weights.values())
    return lanes


# What each kind of evidence, as a share of its total, is worth before the ranker has looked.
TRACK_PRIOR = _prior(
    TRACK,
    next=0.5,
    next_in_order=0.2,
    aligned=0.2,
    after=1,
    before=0.4,
    knn=1.2,
    own_next=0.5,
    own_next_in_order=0.2,
    own_aligned=0.2,
    own_after=1,
    own_before=0.4,
    own_knn=1,
    own_by_artist=1,
    own_recent=1,
    session_next=0.5,
    hit=2,
)
ARTIST_PRIOR = _prior(TRACK, knn=0.3, own_knn=0.3, own_recent=0.2)
FACT_PRIOR = _prior(
    FACT,
    artist_in_session=1,
    artist_in_session_lately=2,
    artist_follows=0.3,
    artist_own_follows=0.3,
    artist_own_lately=0.2,
)
SEED_PRIOR = 0.01
# Where `Evidence.totals` has those of the tracks' evidence, and those of the artists' facts.
TRACK_TOTALS, FACT_TOTALS = 0, LANES


@routine
def _sum_by_artist(evidence: Evidence) -> None:
    one, totals = spread(1), spread(0)
    for slot in range(1, evidence.used.candidates):
        candidate = evidence.candidates[slot]
        candidate.artist_slot = artist_slot(evidence, candidate.artist)
    for slot in range(1, evidence.used.candidates):
        start, found = (
            evidence.candidates[slot].artist_slot * LANES,
            load(evidence.of_tracks, slot * LANES),
        )
        store(evidence.of_artists, start, add_product(load(evidence.of_artists, start), found, one))
    for slot in range(evidence.used.artists):
        totals = add_product(totals, load(evidence.of_artists, slot * LANES), one)
    store(evidence.totals, TRACK_TOTALS, totals)
    totals = spread(0)
    for slot in range(1, evidence.used.artists):
        totals = add_product(totals, load(evidence.artist_facts, slot * LANES), one)
    store(evidence.totals, FACT_TOTALS, totals)


@routine
def _per_unit(evidence: Evidence, prior: Array, totals: int) -> object:
    """A prior on shares, as weights on amounts."""
    spare = 2 * LANES
    for lane in range(LANES):
        evidence.totals[spare + lane] = prior[lane] / (
            evidence.totals[totals + lane] + np.float32(0.5)
        )
    return load(evidence.totals, spare)


@routine
def _gather_hits(tables: Tables, query: Query, evidence: Evidence) -> None:
    """Share a number of hits among the likeliest artists."""
    by_tracks = _per_unit(evidence, ARTIST_PRIOR, TRACK_TOTALS)
    by_facts = _per_unit(evidence, FACT_PRIOR, FACT_TOTALS)
    likelihoods = evidence.values[: evidence.used.artists]
    for slot in range(len(likelihoods)):
        likelihoods[slot] = dot(load(evidence.of_artists, slot * LANES), by_tracks)
        likelihoods[slot] += dot(load(evidence.artist_facts, slot * LANES), by_facts)
    likelihoods[0] = total = 0.0
    likely = leaders(likelihoods, LIKELY_ARTISTS, evidence.shortlist)
    for slot in likely:
        total += likelihoods[slot]
        prefetch(tables.hits[evidence.artists[slot]], 0)
    for slot in likely:
        artist, share = evidence.artists[slot], likelihoods[slot] / total
        wanted, taken, given = LEAST_HITS + int(share * HITS), 0, 0.0
        for hit in tables.hits[artist][:MOST_HITS_TRIED]:
            if query.asked.filters_many and not allowed(tables, query, hit.item):
                continue
            track = track_slot(evidence, hit.item, artist)
            evidence.candidates[track].artist_slot = slot
            evidence.of_tracks[track * LANES + TRACK.hit] = amount = 8 * share / (8 + taken)
            taken, given = taken + 1, given + amount
            if taken == wanted:
                break
        evidence.of_artists[slot * LANES + TRACK.hit] = given
        evidence.totals[TRACK_TOTALS + TRACK.hit] += given


@routine
def shortlist(tables: Tables, query: Query, evidence: Evidence) -> Array:
    """The slots of the likeliest allowed candidates."""
    forget_request(evidence)
    seeds = query.seeds[0][-SEEDS:]
    if len(seeds) == 0:
        return evidence.shortlist[:0]
    gather_from_session(tables, evidence, seeds)
    history = gather_from_history(tables, query, evidence, seeds)
    effort = WIDE if history < LEAST_HISTORY else USUAL
    gather_from_neighbours(tables, query, evidence, seeds, effort)
    _sum_by_artist(evidence)
    _gather_hits(tables, query, evidence)
    # Hits matter as far as the session stays with its artists.
    prior, stays = TRACK_PRIOR.copy(), evidence.context[CONTEXT.stays_with_artist] / 8
    prior[TRACK.hit] *= 0.1 + 1.5 * (1 + stays * (len(seeds) - 1)) / (len(seeds) + 1)
    weights, priors = _per_unit(evidence, prior, TRACK_TOTALS), evidence.values
    for slot in range(1, evidence.used.candidates):
        priors[slot] = dot(load(evidence.of_tracks, slot * LANES), weights)
        priors[slot] += SEED_PRIOR * (evidence.candidates[slot].back > 0)
    for slot in range(1, evidence.used.candidates if query.asked.filters_many else 0):
        priors[slot] *= allowed(tables, query, evidence.candidates[slot].track)
    priors[0] = 0
    size = max(effort.shortlist, query.asked.wanted)
    chosen, kept = leaders(priors[: evidence.used.candidates], size, evidence.shortlist), 0
    for slot in chosen:
        track = evidence.candidates[slot].track
        prefetch(tables.tracks, track)
        prefetch(query.banned, track)
        if query.asked.user != NONE:  # for the features
            tallies = tables.user_tracks[query.asked.user]
            prefetch(tallies, home_of(tallies, track))
    for slot in chosen:
        chosen[kept] = slot
        kept += allowed(tables, query, evidence.candidates[slot].track)
    return chosen[:kept]
