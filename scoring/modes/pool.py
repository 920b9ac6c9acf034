"""The tracks that a mode cuts its list from, each with a weight and a reason."""

from scoring.heap import Scored, best_first
from scoring.modes.reasons import BOOSTED, LOVED, LOVED_ARTIST, MODEL
from scoring.request.context import Context
from scoring.request.filters import allowed
from scoring.request.query import Candidate, Query
from scoring.request.rules import boost_of
from scoring.request.verdicts import is_loved, love_gain
from state.facts.names import stable_hash
from state.hashing import mix
from state.kernel import Array, grow, routine, truncate
from state.tables import DAY, Tables

# Before its boost. A pool's heaviest entries weigh about 1.
FAR_WEIGHT = 1e-4


def luck_of_the_day(context: Context) -> int:
    """What seeds the draws: it follows from the listener's name and the request's day, in UTC."""
    return stable_hash(f"{context.query.asked['at'] // DAY} {context.listener}")


@routine
def chance(luck: int, key: int) -> float:
    """A number between 0 and 1, which is as good as random for each key."""
    return ((mix(luck, key) >> 11) + 0.5) / 2.0**52


@routine
def begin_pool(query: Query) -> Array[Scored]:
    """Empty the pool and the answer. Returns what the model had proposed, best first."""
    proposed = best_first(query.best, query.asked.found)
    query.asked.found = 0
    truncate(query.pool, 0, 0)
    return proposed


@routine
def enter(tables: Tables, query: Query, track: int, weight: float, reason: int) -> Candidate:
    """A track may enter for several reasons. The entry that wins it a place gives its reason."""
    gain = 1.0 if reason == MODEL else love_gain(tables, query, track)
    if gain > 1:
        weight, reason = weight * gain, LOVED if is_loved(tables, query, track) else LOVED_ARTIST
    weight *= 1.0 if reason == MODEL else boost_of(tables, query, track)
    entry = grow(query.pool, 0)[-1]
    entry.track, entry.artist, entry.reason = track, tables.tracks[track].artist, reason
    entry.weight, entry.is_filler = max(weight, 1e-30), False
    return entry


@routine
def enter_boosted(tables: Tables, query: Query) -> None:
    """A large enough factor wins a place for a track that nothing else points to."""
    for track in query.put_forward[0]:
        if boost_of(tables, query, track) > 1 and allowed(tables, query, track):
            enter(tables, query, track, FAR_WEIGHT, BOOSTED)
