"""The leading artists and tags of some sums."""

from scoring.heap import Scored, best_first, bracket, offer
from scoring.sums import Sums
from state.kernel import Array, empty, f8, routine
from state.tables import Tables


@routine
def best_artists(tables: Tables, artists: Sums, count: int, by_sessions: bool) -> Array[Scored]:
    """The largest few positive sums, best first. With `by_sessions`, by sum × sessions."""
    scores = empty(artists.state.size, f8)
    for place in range(len(scores)):
        sessions = tables.artists[artists.items[place]].sessions
        scores[place] = artists.values[place] * (sessions if by_sessions else 1)
    best, size, low = empty(min(count, len(scores)), Scored), 0, bracket(scores, count)[0]
    for place in range(len(scores)):
        if scores[place] >= low and scores[place] > 0:
            tiebreak = tables.artists[artists.items[place]].tiebreak
            size = offer(best, size, scores[place], tiebreak, place)
    for entry in best_first(best, size):
        entry.score, entry.item = artists.values[entry.item], artists.items[entry.item]
    return best[:size]


@routine
def leading_tags(tags: Sums, count: int) -> Array[Scored]:
    """The largest few sums, in no order. Of equals, the first that was added."""
    leading, size = empty(min(count, tags.state.size), Scored), 0
    for place in range(tags.state.size):
        size = offer(leading, size, tags.values[place], -place, tags.items[place])
    return leading
