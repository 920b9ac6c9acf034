"""What a radio has played lately, and which seeds its listener chose."""

from scoring.request.query import Query
from state.derived.tallies import is_play
from state.kernel import Array, Record, empty, i4, kernel, resize, routine
from state.tables import LISTED, NONE, SKIP, Tables

MOST_REMEMBERED = 5000
# The seeds are the tracks that the listener chose: the first of them, and the latest.
OPENING_SEEDS = 4
LATEST_SEEDS = 6


class Played(Record):
    track: i4
    artist: i4
    skipped: bool


@routine
def _played_lately(tables: Tables, query: Query, seconds: int) -> Array[Played]:
    """The listener's last hours, and then `recent` or the track playing now, oldest first."""
    asked, seeds, starts = query.asked, query.seeds[0], query.starts[0]
    timeline = tables.own_timeline[asked.own]
    first = stop = len(timeline)
    while first > max(0, stop - MOST_REMEMBERED) and timeline[first - 1].counted_as != LISTED:
        if timeline[first - 1].time < asked.at - seconds:
            break
        first -= 1
    played, size = empty(stop - first + len(starts), Played), 0
    for entry in timeline[first:]:
        play = played[size]
        play.track, play.artist = entry.track, tables.tracks[entry.track].artist
        play.skipped = entry.counted_as == SKIP
        size += play.skipped or is_play(entry.counted_as)
    # The listens that the request tells of are the last seeds.
    seed = len(seeds)
    for start in starts:
        seed -= start.place == NONE and not start.skipped
    for at in range(len(starts) - 1, -1, -1):
        start = starts[at]
        if start.place == NONE:
            play = played[size]
            play.track, play.artist, play.skipped = start.track, start.artist, start.skipped
            size += start.skipped or not seeds[seed].stand_in
            seed += not start.skipped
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
    # A session that the radio began goes on as it began, from the listener's taste.
    query.asked.session_over |= query.asked.stored and not chosen
    kept = seen = 0
    for place in range(len(seeds)):
        if not seeds[place].autoplay or not chosen:
            if seen < OPENING_SEEDS or chosen - LATEST_SEEDS <= seen < chosen:
                seeds[kept] = seeds[place]
                kept += 1
            seen += 1
    resize(query.seeds, 0, kept)
    return played
