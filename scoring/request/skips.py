"""What a listener's skips cost a track."""

from scoring.request.query import Query
from state.hashing import slot_of
from state.kernel import routine
from state.past.own import own_tracks
from state.tables import Tables

# For a track that its listener has skipped once and never played.
SKIP_PENALTY = 20


@routine
def may_have_skips(tables: Tables, query: Query) -> bool:
    own = query.asked.own
    return tables.totals.skips > 0 if own >= 0 else tables.cached[~own].has_skips


@routine
def skip_penalty(tables: Tables, query: Query, track: int) -> float:
    """How many times less likely the listener's skips make a track."""
    tallies = own_tracks(tables, query.asked.own)
    if not may_have_skips(tables, query) or not len(tallies):
        return 1.0
    tally = slot_of(tallies, track)
    return 1 + SKIP_PENALTY * tally.skips**2 / (1 + tally.plays)


@routine
def disliked(tables: Tables, query: Query, track: int) -> bool:
    return skip_penalty(tables, query, track) > SKIP_PENALTY / 4
