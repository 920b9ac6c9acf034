"""What a radio has played lately, and which seeds its listener chose."""

from scoring.request.query import Query
from state.kernel import Array, Record, empty, i4, kernel, resize, routine
from state.tables import LISTED, Tables

MOST_REMEMBERED = 5000
# The seeds are the tracks that the listener chose: the first of them, and the latest.
OPENING_SEEDS = 4
LATEST_SEEDS = 6


class Played(Record):
    track: i4
    artist: i4


@routine
def _played_lately(tables: Tables, query: Query, seconds: int) -> Array[Played]:
    """The listener's last hours and then `recent`, oldest first."""
    asked, seeds = query.asked, query.seeds[0]
    timeline = tables.own_timeline[asked.own]
    first = stop = len(timeline)
    while first > max(0, stop - MOST_REMEMBERED) and timeline[first - 1].counted_as != LISTED:
        if timeline[first - 1].time < asked.at - seconds:
            break
        first -= 1
    played, size = empty(stop - first + len(seeds), Played), 0
    for place in range(first, stop):
        played[size].track = track = timeline[place].track
        played[size].artist = tables.tracks[track].artist
        size += 1
    # Of a stored session, only a track playing now is not in the timeline.
    for seed in seeds[-1:] if asked.stored else seeds:
        if not seed.stand_in and not (size and played[size - 1].track == seed.track):
            played[size].track, played[size].artist = seed.track, seed.artist
            size += 1
    return played[:size]


@kernel
def ban_what_was_played(
    tables: Tables, query: Query, seconds: int, most_played: int
) -> Array[Played]:
    """Ban what was played lately and return it. Keep only the seeds that the listener chose."""
    played = _played_lately(tables, query, seconds)
    played = played[max(0, len(played) - most_played) :]
    query.asked.filters_many = True
    for play in played:
        if play.track >= 0:
            query.banned[play.track] = query.asked.number
    seeds, chosen = query.seeds[0], 0
    for seed in seeds:
        chosen += not seed.autoplay
    kept = seen = 0
    for place in range(len(seeds)):
        if not seeds[place].autoplay or not chosen:
            if seen < OPENING_SEEDS or chosen - LATEST_SEEDS <= seen < chosen:
                seeds[kept] = seeds[place]
                kept += 1
            seen += 1
    resize(query.seeds, 0, kept)
    return played
