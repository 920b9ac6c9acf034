"""What a listener's skips cost a track."""

from scoring.request.query import Query
from scoring.request.rules import LEAST_BOOST, boost_of
from state.hashing import slot_of
from state.kernel import routine
from state.tables import Tables

# For a track that its listener has skipped once and never played.
SKIP_PENALTY = 20


@routine
def skip_penalty(tables: Tables, query: Query, track: int) -> float:
    """How many times less likely the listener's skips make a track."""
    if not tables.cached[query.asked.own].has_skips:
        return 1.0
    tally = slot_of(tables.own_tracks[query.asked.own], track)
    return 1 + SKIP_PENALTY * tally.skips**2 / (1 + tally.plays)


@routine
def disliked(tables: Tables, query: Query, track: int) -> bool:
    """Whether it may pad a list only as the last resort."""
    is_skipped = skip_penalty(tables, query, track) > SKIP_PENALTY / 4
    return is_skipped or boost_of(tables, query, track) == LEAST_BOOST
