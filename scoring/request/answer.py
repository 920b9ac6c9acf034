"""Collecting a request's best tracks, and putting them in order."""

from scoring.heap import best_first, bracket, offer
from scoring.request.filters import allowed
from scoring.request.query import Query
from scoring.sums import Sums, clear
from state.kernel import kernel, routine
from state.tables import Tables


@routine
def propose(tables: Tables, query: Query, track: int, score: float) -> None:
    """Put a track in the answer if it is allowed and among the best. Once for each track."""
    asked = query.asked
    if (asked.found < asked.wanted or score >= query.best[0].score) and allowed(
        tables, query, track
    ):
        tiebreak = tables.tracks[track].tiebreak
        asked.found = offer(query.best[: asked.wanted], asked.found, score, tiebreak, track)


@kernel
def propose_sums(tables: Tables, query: Query, sums: Sums) -> None:
    """Propose every track with a positive sum, and clear the sums, which must not be negative."""
    values, items = sums.values[: sums.state.size], sums.items
    # The likely winners go first, which spares the heap most of the others.
    low = bracket(values, query.asked.wanted + 2)[0]
    for place in range(len(values)):
        if values[place] >= low and values[place] > 0:
            propose(tables, query, items[place], values[place])
    if low > 0 and query.asked.found < query.asked.wanted:
        for place in range(len(values)):
            if 0 < values[place] < low:
                propose(tables, query, items[place], values[place])
    clear(sums)


@routine
def append(query: Query, track: int, score: float) -> None:
    """Add a track to a closed answer."""
    asked = query.asked
    query.tracks[asked.found], query.scores[asked.found] = track, score
    query.banned[track] = asked.number
    asked.found += 1


@kernel
def close(query: Query) -> int:
    """Move the proposed tracks to `tracks` and `scores`, best first, and return how many."""
    entries = best_first(query.best, query.asked.found)
    query.asked.found = 0
    for entry in entries:
        append(query, entry.item, entry.score)
    return len(entries)
