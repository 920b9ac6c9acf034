"""Reading a listener's whole history from their row of the cache, which is called `own`."""

from state.hashing import slot_of
from state.kernel import routine
from state.tables import NONE, Tables

# The row of those who have no history, or are not named.
NOBODY = 0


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
