"""Reading a listener's whole history from their row of the cache, which is called `own`."""

from state.facts.extras import label_at
from state.hashing import slot_of
from state.kernel import Array, routine
from state.records import TimelineEntry
from state.tables import LISTED, LISTEN, NONE, SKIP, Tables

# The row of those who have no history, or are not named.
NOBODY = 0


@routine
def is_start(counted_as: int) -> bool:
    """Whether a report has a known place among those around it: heard, skipped or listed."""
    return (counted_as == LISTEN) | (counted_as == SKIP) | (counted_as == LISTED)


@routine
def runs_on(tables: Tables, own: int, timeline: Array[TimelineEntry], place: int) -> bool:
    """Whether the next report follows this one with no silence, or in the same playlist."""
    if timeline[place].nature != LISTED:
        return timeline[place + 1].time <= timeline[place].time + tables.rules.session_gap
    marks = tables.marks[tables.cached[own].user]
    return timeline[place + 1].nature == LISTED and label_at(marks, place) == label_at(
        marks, place + 1
    )


@routine
def place_in_window(tables: Tables, own: int, place: int) -> int:
    """Where the window's timeline has a place of `own_timeline`, or NONE for one in the past."""
    about = tables.cached[own]
    if place < about.listed:
        return place
    return place - about.past if place >= about.listed + about.past else NONE


@routine
def has_played(tables: Tables, own: int, track: int) -> bool:
    """Whether they have played, skipped or listed a track."""
    if own == NOBODY:
        return False
    tally = slot_of(tables.own_tracks[own], track)
    return tally.plays > 0 or tally.skips > 0
