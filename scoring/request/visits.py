"""Evidence from other people's sessions, with no listener counting for much."""

from scoring.request.query import Query
from state.kernel import routine

_MOST_VISITS = 1 << 20


@routine
def begin_walk(query: Query) -> None:
    query.asked.walks += _MOST_VISITS


@routine
def visit(query: Query, owner: int) -> int:
    """Count a session of this owner, and return how many of theirs this walk has met."""
    walk = query.asked.walks
    visits = min(max(query.visits[owner] - walk, 0) + 1, _MOST_VISITS - 1)
    query.visits[owner] = walk + visits
    return visits
