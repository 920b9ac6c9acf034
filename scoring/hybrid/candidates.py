"""From the seeds to a shortlist of the tracks most likely to come next."""

from scoring.heap import leaders
from scoring.hybrid.evidence import (
    LEAST_HISTORY,
    Evidence,
    artist_slot,
    shortlisted,
    track_slot,
    weigh_votes,
)
from scoring.hybrid.layout import SLOTS, DeclaredEvidence, extend, gather
from scoring.request.filters import allowed
from scoring.request.query import Query
from state.hashing import home_of, prefetch_slot, slot_of
from state.kernel import Array, add_to, dot, prefetch, routine, unsigned, zero, zero_all
from state.tables import Tables

SHORTLIST, WIDE_SHORTLIST = 144, 288
SEED_PRIOR = 0.01


@routine
def _forget_request(evidence: DeclaredEvidence) -> None:
    progress = evidence.progress
    for candidate in evidence.candidates[1 : progress.candidates]:
        evidence.track_slots[unsigned(candidate.track)] = 0
    for artist in evidence.artists[1 : progress.artists]:
        evidence.artist_slots[unsigned(artist)] = 0
    zero_all(evidence.candidates[: progress.candidates])
    zero_all(evidence.track_votes[: progress.candidates])
    zero_all(evidence.summed_votes[: progress.artists])
    zero_all(evidence.artist_votes[: progress.artists])
    zero(evidence.context)
    zero(evidence.track_totals)
    zero(evidence.artist_totals)
    zero(evidence.track_priors)
    add_to(evidence.track_priors, evidence.declared_priors)
    progress.candidates = progress.artists = 1
    progress.shortlisted = progress.assured = progress.history = 0


@routine
def _sum_votes(evidence: Evidence) -> None:
    for candidate in evidence.candidates[1 : evidence.progress.candidates]:
        candidate.artist_slot = artist_slot(evidence, candidate.artist)
    for slot in range(1, evidence.progress.candidates):
        add_to(
            evidence.summed_votes[evidence.candidates[slot].artist_slot], evidence.track_votes[slot]
        )
    for slot in range(evidence.progress.artists):
        add_to(evidence.track_totals, evidence.summed_votes[slot])
    for slot in range(1, evidence.progress.artists):
        add_to(evidence.artist_totals, evidence.artist_votes[slot])


@routine
def _likeliest(tables: Tables, query: Query, evidence: Evidence) -> Array[int]:
    """By the sum of prior × share over the kinds of vote."""
    priors = evidence.values[: evidence.progress.candidates]
    weigh_votes(evidence.track_weights, evidence.track_priors, evidence.track_totals)
    for slot in range(1, len(priors)):
        priors[slot] = dot(evidence.track_votes[slot], evidence.track_weights)
        priors[slot] += SEED_PRIOR * (evidence.candidates[slot].back > 0)
    for slot in evidence.assured[: evidence.progress.assured]:
        priors[slot] += 1
    for slot in range(1, len(priors) if query.asked.filters_many else 0):
        priors[slot] *= allowed(tables, query, evidence.candidates[slot].track)
    priors[0] = 0
    size = WIDE_SHORTLIST if evidence.progress.history < LEAST_HISTORY else SHORTLIST
    if query.asked.max_per_artist:
        size = max(WIDE_SHORTLIST, 4 * query.asked.wanted)
    return leaders(priors, max(size, query.asked.wanted))


@routine
def _add_put_forward(tables: Tables, query: Query, evidence: Evidence) -> None:
    progress, is_listed = evidence.progress, evidence.values
    progress.most_candidates = SLOTS - 1
    is_listed[: progress.candidates + len(query.put_forward[0])] = 0
    for slot in shortlisted(evidence):
        is_listed[slot] = 1
    for track in query.put_forward[0]:
        if allowed(tables, query, track):
            artist = tables.tracks[track].artist
            slot = track_slot(evidence, track, artist)
            if not is_listed[slot]:
                evidence.candidates[slot].artist_slot = artist_slot(evidence, artist)
                evidence.shortlist[progress.shortlisted], is_listed[slot] = slot, 1
                progress.shortlisted += 1
    if query.asked.only_candidates or query.asked.wants_tags or not progress.rivals:
        progress.rivals = progress.shortlisted


@routine
def _copy_tallies(tables: Tables, query: Query, evidence: Evidence) -> None:
    own = query.asked.own
    tracks, artists = tables.own_tracks[own], tables.own_artists[own]
    for row, slot in enumerate(shortlisted(evidence)[: len(tracks) and SLOTS]):
        candidate = evidence.candidates[slot]
        evidence.tallies[row] = tally = slot_of(tracks, candidate.track)
        # The sources read these next.
        prefetch(tables.own_earlier[own], tally.place - 1)
        prefetch(artists, home_of(artists, candidate.artist))


@routine
def make_shortlist(tables: Tables, query: Query, evidence: DeclaredEvidence) -> None:
    _forget_request(evidence)
    if len(query.seeds[0]) == 0:
        return
    gather(tables, query, evidence)
    _sum_votes(evidence)
    extend(tables, query, evidence)
    chosen, kept = _likeliest(tables, query, evidence), 0
    tallies = tables.own_tracks[query.asked.own]
    for slot in chosen:
        track = evidence.candidates[slot].track
        prefetch(tables.tracks, track)
        prefetch(query.banned, track)
    for slot in chosen:
        prefetch_slot(tallies, evidence.candidates[slot].track)
        evidence.shortlist[kept] = slot
        kept += allowed(tables, query, evidence.candidates[slot].track)
    evidence.progress.shortlisted = evidence.progress.rivals = kept
    if len(query.put_forward[0]):
        _add_put_forward(tables, query, evidence)
    _copy_tallies(tables, query, evidence)
