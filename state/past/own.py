"""A listener's whole history, as requests read it.

`own` is their row of the window if that has all of it, and otherwise ~ their row of the cache.
The cache's row 0 is empty, so NONE is a listener with no history.
"""

from state.hashing import slot_of
from state.kernel import Array, routine
from state.records import Tally, TimelineEntry
from state.tables import NONE, Tables


@routine
def own_timeline(tables: Tables, own: int) -> Array[TimelineEntry]:
    """Their playlists, then their past, then their plays in the window."""
    return tables.timeline[own] if own >= 0 else tables.cached_timeline[~own]


@routine
def own_artist_keys(tables: Tables, own: int) -> Array[int]:
    return tables.timeline_artists[own] if own >= 0 else tables.cached_artist_keys[~own]


@routine
def own_tracks(tables: Tables, own: int) -> Array[Tally]:
    return tables.user_tracks[own] if own >= 0 else tables.cached_tracks[~own]


@routine
def own_artists(tables: Tables, own: int) -> Array[Tally]:
    return tables.user_artists[own] if own >= 0 else tables.cached_artists[~own]


@routine
def place_in_window(tables: Tables, own: int, place: int) -> int:
    """Where the window's timeline has a place of `own_timeline`, or NONE for one in the past."""
    about = tables.cached[max(0, ~own)]
    if place < about.listed:
        return place
    return place - about.past if place >= about.listed + about.past else NONE


@routine
def has_played(tables: Tables, own: int, track: int) -> bool:
    """Whether they have played, skipped or listed a track."""
    tallies = own_tracks(tables, own)
    if not len(tallies):
        return False
    tally = slot_of(tallies, track)
    return tally.plays > 0 or tally.skips > 0
