"""Going back through a listener's earlier starts of one track, which are called visits."""

from scoring.request.query import Query, Start
from state.derived.sessions import first_at
from state.hashing import slot_of
from state.kernel import Array, routine
from state.tables import NONE, Tables

# Older reports are not visited.
SEARCHED_REPORTS = 32_768
# The timeline is cut into stretches of so many reports, counted from its end.
STRETCH = 16


@routine
def timeline_end(tables: Tables, query: Query) -> int:
    """Where the visits end: before a stored session that `recent` stands in for."""
    asked, timeline = query.asked, tables.own_timeline[query.asked.own]
    if asked.stored or asked.session == NONE:
        return len(timeline)
    return first_at(timeline, tables.sessions[asked.session].start)


@routine
def visit_before(earlier: Array[int], place: int) -> int:
    """The place of the track's visit before this one, or NONE."""
    place = earlier[place] - 1
    return place if place >= len(earlier) - SEARCHED_REPORTS else NONE


@routine
def last_visit(tables: Tables, query: Query, start: Start, end: int) -> int:
    """The place of the latest before a start itself, or NONE."""
    if start.track < 0:
        return NONE
    earlier = tables.own_earlier[query.asked.own]
    place = slot_of(tables.own_tracks[query.asked.own], start.track).place - 1
    while place >= (end if start.place == NONE else start.place):
        place = visit_before(earlier, place)
    return place if place >= len(earlier) - SEARCHED_REPORTS else NONE
