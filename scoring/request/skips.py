"""What a listener's skips cost a track."""

from scoring.request.query import Query
from state.hashing import slot_of
from state.kernel import routine
from state.tables import NONE, Tables

# For a track that its listener has skipped once and never played.
SKIP_PENALTY = 20


@routine
def skip_penalty(tables: Tables, query: Query, track: int) -> float:
    """How many times less likely the listener's skips make a track."""
    user = query.asked.user
    if user == NONE or not tables.totals.skips or not len(tables.user_tracks[user]):
        return 1.0
    tally = slot_of(tables.user_tracks[user], track)
    return 1 + SKIP_PENALTY * tally.skips**2 / (1 + tally.plays)


@routine
def disliked(tables: Tables, query: Query, track: int) -> bool:
    return skip_penalty(tables, query, track) > SKIP_PENALTY / 4
