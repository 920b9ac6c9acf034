"""How much a listener would like to hear a track again."""

import math

from scoring.heap import Scored
from scoring.modes.pool import chance
from scoring.modes.taste import FADING_REPORTS, chosen_plays
from scoring.request.filters import allowed
from scoring.request.query import Query
from scoring.request.verdicts import loved_tracks
from scoring.sums import Sums, add, clear
from state.derived.tallies import is_play
from state.hashing import home_of, slot_of
from state.kernel import Array, empty, prefetch, routine
from state.tables import AUTOPLAYED, CHOSEN, DAY, Tables

DRAWS = 768
# Up to so many loved tracks count as drawn so many times more.
LOVED_TRACKS, LOVED_DRAWS = 32, 2.0
REST_SECONDS = 14 * DAY


@routine
def appeal(tables: Tables, query: Query, track: int) -> float:
    """(The share of its starts that they did not skip)² × (the share of its rest that is over)³."""
    if not len(tables.own_tracks[query.asked.own]):
        return 1.0
    tally = slot_of(tables.own_tracks[query.asked.own], track)
    rested = min(1.0, max(0.01, (query.asked.at - tally.last) / REST_SECONDS))
    return ((1 + tally.plays) / (1 + tally.plays + tally.skips)) ** 2 * rested**3


@routine
def _is_among(artists: Sums, artist: int) -> bool:
    return artists.state.size == 0 or (artist >= 0 and artists.places[artist] > 0)


@routine
def draw_favorites(
    tables: Tables, query: Query, luck: int, only: Sums, tracks: Sums
) -> Array[Scored]:
    """Draw plays from the whole history, as the taste weighs them, in a time that does not grow.

    A track scores its draws² × √plays × appeal. If `only` has any artists, it must be theirs.
    """
    own = query.asked.own
    timeline, keys, tallies = (
        tables.own_timeline[own],
        tables.own_artist_keys[own],
        tables.own_tracks[own],
    )
    draws, reach = min(DRAWS, len(timeline)), len(timeline) / (len(timeline) + FADING_REPORTS)
    for draw in range(draws):
        share = reach * (draw + chance(luck, draw)) / draws
        place = max(0, len(timeline) - 1 - int(FADING_REPORTS * share / (1 - share)))
        entry = timeline[place]
        if _is_among(only, keys[place]) and is_play(entry.counted_as):
            add(tracks, entry.track, AUTOPLAYED / CHOSEN if entry.autoplay else 1.0)
            prefetch(tables.tracks, entry.track)
            prefetch(query.banned, entry.track)
            prefetch(tallies, home_of(tallies, entry.track))
    for track in loved_tracks(tables, query, LOVED_TRACKS):
        if _is_among(only, tables.tracks[track].artist):
            add(tracks, track, LOVED_DRAWS)
    favorites, size = empty(tracks.state.size, Scored), 0
    for place in range(len(favorites)):
        track = tracks.items[place]
        plays = max(1.0, chosen_plays(slot_of(tallies, track))) if len(tallies) else 1.0
        weight = tracks.values[place] ** 2 * math.sqrt(plays) * appeal(tables, query, track)
        favorites[size].item, favorites[size].score = track, weight
        size += allowed(tables, query, track)
    clear(tracks)
    return favorites[:size]
