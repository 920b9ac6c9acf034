"""The ways in which models walk through sessions."""

from scoring.request.query import Query
from state.kernel import Array, prefetch, routine
from state.records import Listen
from state.tables import Tables

_MOST_VISITS = 1 << 20
_LISTENS_IN_CACHE_LINE = 6


@routine
def begin_walk(query: Query) -> None:
    """Start counting each listener's sessions, so that none need count for much."""
    query.asked.walks += _MOST_VISITS


@routine
def visit(query: Query, owner: int) -> int:
    """Count a session of this owner, and return how many of theirs this walk has met."""
    walk = query.asked.walks
    visits = min(max(query.visits[owner] - walk, 0) + 1, _MOST_VISITS - 1)
    query.visits[owner] = walk + visits
    return visits


@routine
def visit_another(query: Query, owner: int) -> int:
    """The same, but each of the asking listener's own sessions counts as their first."""
    return 1 if owner == query.asked.user else visit(query, owner)


@routine
def listens_around(
    tables: Tables, session: int, position: int, before: int, after: int
) -> tuple[Array[Listen], int]:
    """So many listens on each side of one, and its place among them. With -1 before, not itself."""
    start = max(0, position - before)
    return tables.listens[session][start : position + after + 1], position - start


@routine
def prefetch_around(tables: Tables, session: int, position: int, before: int, after: int) -> None:
    for offset in range(-before, after + 1, _LISTENS_IN_CACHE_LINE):
        prefetch(tables.listens[session], position + offset)
