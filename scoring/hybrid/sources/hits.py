"""Evidence from popularity: the most widely heard tracks of the likeliest artists."""

from scoring.heap import leaders
from scoring.hybrid.evidence import Evidence, last_seeds, shortlisted, track_slot, weigh_votes
from scoring.hybrid.source import Reason, Source
from scoring.request.filters import allowed
from scoring.request.query import Query
from state.kernel import Array, Record, dot, f4, float32, prefetch, routine
from state.tables import CHOSEN, NONE, Tables

LIKELY_ARTISTS = 10
HITS = 90
LEAST_HITS = 3
MOST_HITS_TRIED = 1000


class _TrackVotes(Record):
    hit: f4  # high among the hits of a likely artist


class _Facts(Record):
    artist_listeners: f4
    artist_tracks: f4
    reach: f4  # its listeners
    reach_in_artist: f4  # against those of its artist's greatest hit


class _Context(Record):
    last_known: f4
    last_has_artist: f4
    last_reach: f4
    last_artist_tracks: f4


@routine
def _artist_likelihoods(evidence: Evidence) -> Array[float]:
    """By slot, the sum of prior × share over the kinds of vote."""
    weigh_votes(evidence.track_weights, evidence.summed_priors, evidence.track_totals)
    weigh_votes(evidence.artist_weights, evidence.artist_priors, evidence.artist_totals)
    likelihoods = evidence.values[: evidence.progress.artists]
    for slot in range(len(likelihoods)):
        likelihoods[slot] = dot(evidence.summed_votes[slot], evidence.track_weights)
        likelihoods[slot] += dot(evidence.artist_votes[slot], evidence.artist_weights)
    likelihoods[0] = 0
    return likelihoods


@routine
def _extend(tables: Tables, query: Query, evidence: Evidence) -> None:
    """Share a number of hits among the likeliest artists."""
    likelihoods, total = _artist_likelihoods(evidence), 0.0
    likely = leaders(likelihoods, LIKELY_ARTISTS)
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
            evidence.track_votes[track].hit = amount = 8 * share / (8 + taken)
            taken, given = taken + 1, given + amount
            if taken == wanted:
                break
        evidence.summed_votes[slot].hit = given
        evidence.track_totals.hit += given
    # Hits matter as far as the session stays with its artists.
    seeds, stays = len(last_seeds(query)), evidence.context.stays_with_artist / 8
    evidence.track_priors.hit *= 0.1 + 1.5 * (1 + stays * (seeds - 1)) / (seeds + 1)


@routine
def _describe(tables: Tables, query: Query, evidence: Evidence) -> None:
    for slot in shortlisted(evidence):
        if evidence.candidates[slot].artist_slot:
            prefetch(tables.hits[evidence.candidates[slot].artist], 0)
    context: _Context = evidence.context
    last = query.seeds[0][-1]
    if last.track >= 0:
        context.last_known, context.last_reach = 1, tables.tracks[last.track].reach / CHOSEN
    if last.artist != NONE:
        context.last_has_artist, context.last_artist_tracks = 1, len(tables.hits[last.artist]) / 4
    for row, slot in enumerate(shortlisted(evidence)):
        candidate = evidence.candidates[slot]
        facts: _Facts = evidence.facts[row]
        reach = tables.tracks[candidate.track].reach
        facts.reach = reach / CHOSEN
        # An artist that only the listener's past has is without hits.
        if candidate.artist_slot and len(tables.hits[candidate.artist]):
            hits = tables.hits[candidate.artist]
            facts.artist_listeners = tables.artists[candidate.artist].listeners
            facts.artist_tracks = len(hits) / 4
            facts.reach_in_artist = float32(16 / (1 + hits[0].rank)) * reach


SOURCE = Source(
    track_votes=_TrackVotes,
    facts=_Facts,
    context=_Context,
    track_priors={"hit": 2},
    extend=_extend,
    describe=_describe,
    most_candidates=HITS + LIKELY_ARTISTS * LEAST_HITS,
    turn=5,
    reasons=(
        Reason(
            "among its artist's best-known tracks",
            needs=("hit",),
            along_with=("reach_in_artist",),
            rank=11,
            at_least={"reach_in_artist": 8, "reach": 3},
        ),
    ),
)
