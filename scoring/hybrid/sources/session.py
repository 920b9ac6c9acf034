"""Evidence from the current session itself."""

from scoring.hybrid.evidence import (
    CLOSENESS,
    SEEDS,
    Evidence,
    last_seeds,
    shortlisted,
    track_slot,
    votes_for_artist,
    votes_for_track,
)
from scoring.hybrid.source import Reason, Source
from scoring.request.query import Query, is_counted
from state.kernel import Record, f4, prefetch, prefetch_head, routine
from state.tables import NONE, Tables

SEEDS_FOLLOWED = 3
_SEEDS_PREFETCHED = 10


class _TrackVotes(Record):
    session_next: f4  # earlier in this session, it came n places after the n-th last track


class _ArtistVotes(Record):
    artist_in_session: f4
    artist_in_session_lately: f4


class _Facts(Record):
    same_artist: f4  # as the last track
    in_session: f4
    session_recency: f4


class _Context(Record):
    session_length: f4
    session_over: f4
    stored: f4  # the listener's counts include this session
    discover: f4
    artist_run: f4  # how many of the last tracks are by one artist
    stays_with_artist: f4
    stays_lately: f4
    seeds_known: f4
    seeds_repeated: f4
    total_session_next: f4


@routine
def _gather(tables: Tables, query: Query, evidence: Evidence) -> None:
    context: _Context = evidence.context
    seeds = last_seeds(query)
    last, run, known, repeated = seeds[-1], True, 0, 0
    for back in range(1, len(seeds) + 1):
        seed = seeds[-back]
        if seed.track >= 0:
            prefetch_head(tables.index, seed.track)
            candidate = evidence.candidates[track_slot(evidence, seed.track, seed.artist)]
            known += 1
            repeated += candidate.repeats > 0
            candidate.repeats += 1
            candidate.autoplays += seed.autoplay
            if not candidate.back:
                candidate.back = back
        artist: _ArtistVotes = votes_for_artist(evidence, seed.artist)
        artist.artist_in_session += 1
        artist.artist_in_session_lately += CLOSENESS[back - 1] ** 2
        run &= seed.artist == last.artist != NONE
        context.artist_run += run
        if back < len(seeds) and seeds[-back - 1].artist == seed.artist != NONE:
            context.stays_with_artist += 8 / (len(seeds) - 1)
            context.stays_lately += 8 * CLOSENESS[back - 1] * CLOSENESS[back]
    for at in range(len(seeds) - 1):
        after = seeds[at + 1]
        for back in range(min(SEEDS_FOLLOWED, at + 1)):
            if seeds[at - back].track == seeds[-1 - back].track and after.track >= 0:
                votes: _TrackVotes = votes_for_track(evidence, after.track, after.artist)
                votes.session_next += CLOSENESS[back]
    context.session_length = len(seeds)
    context.seeds_known = 8 * known / len(seeds)
    context.seeds_repeated = 8 * repeated / len(seeds)
    # These load for `neighbours`, while `history` reads the timeline.
    for seed in seeds[-_SEEDS_PREFETCHED:]:
        if seed.track >= 0:
            for line in range(1, 33, 4):
                prefetch(tables.index[seed.track], len(tables.index[seed.track]) - line)


@routine
def _describe(tables: Tables, query: Query, evidence: Evidence) -> None:
    context: _Context = evidence.context
    context.session_over, context.discover = query.asked.session_over, query.asked.discover
    context.stored = is_counted(query)
    context.total_session_next = 4 * evidence.track_totals.session_next
    last = query.seeds[0][-1]
    for row, slot in enumerate(shortlisted(evidence)):
        candidate = evidence.candidates[slot]
        facts: _Facts = evidence.facts[row]
        facts.same_artist = (candidate.artist == last.artist) & (last.artist != NONE)
        facts.in_session = candidate.repeats
        facts.session_recency = (candidate.back > 0) * SEEDS / max(1, candidate.back)


SOURCE = Source(
    track_votes=_TrackVotes,
    artist_votes=_ArtistVotes,
    facts=_Facts,
    context=_Context,
    track_priors={"session_next": 0.5},
    artist_priors={"artist_in_session": 1, "artist_in_session_lately": 2},
    gather=_gather,
    describe=_describe,
    most_candidates=SEEDS,
    turn=1,
    reasons=(
        Reason(
            "you played it earlier in this session",
            needs=("in_session",),
            along_with=("session_recency", "session_next"),
            topic="heard",
            rank=5,
            after_a_break="you played it last time",
        ),
        Reason(
            "by an artist you are playing",
            needs=("artist_in_session",),
            along_with=(
                "artist_in_session_lately",
                "artist_started",
                "by_last_started",
                "same_artist",
                "artist_share_hit",
                "artist_share_own_by_artist",
            ),
            topic="artist",
            rank=8,
            after_a_break="by an artist you played last time",
        ),
    ),
)
