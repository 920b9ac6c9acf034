"""Which reports use each spelling of a track and each source, so that no deletion has to search."""

from state.facts.batch import ABSENT
from state.kernel import Array, kernel, push, resize, routine, splice
from state.records import ArrivedPlay
from state.tables import FROM_LISTENER, Tables


@routine
def count_source(tables: Tables, source: int, sign: int) -> None:
    if source != ABSENT:
        tables.source_uses[source] += sign
        if tables.source_uses[source] == 0:
            push(tables.unused_sources, source)


@routine
def count_sighting(tables: Tables, play: ArrivedPlay, sign: int) -> None:
    """Add a report to its mention and its source or, with a negative sign, remove it."""
    from_listener = play.listener_sent_us != ABSENT
    sighting = FROM_LISTENER + play.listener_sent_us if from_listener else play.time
    sightings = tables.sightings[play.mention]
    low, high = 0, len(sightings)
    middle = high - 1  # most are the newest
    while low < high:
        if sightings[middle] <= sighting:
            low = middle + 1
        else:
            high = middle
        middle = (low + high) // 2
    if sign > 0:
        splice(tables.sightings, play.mention, low, low, 1)[low] = sighting
    else:
        splice(tables.sightings, play.mention, low - 1, low, 0)
    if low == (sign < 0):
        push(tables.changed_mentions, play.mention)
    count_source(tables, play.source, sign)
    tables.totals.sent_by_token += sign * from_listener


@kernel
def take_changes(tables: Tables) -> tuple[Array[int], Array[int]]:
    """The mentions whose first sighting may have changed, and the sources that may be unused."""
    changes = tables.changed_mentions[0].copy(), tables.unused_sources[0].copy()
    resize(tables.changed_mentions, 0, 0)
    resize(tables.unused_sources, 0, 0)
    return changes


@kernel
def take_outdated(tables: Tables) -> Array[int]:
    """The tracks that kernels have found to need describing anew."""
    tracks = tables.outdated_tracks[0].copy()
    resize(tables.outdated_tracks, 0, 0)
    return tracks
