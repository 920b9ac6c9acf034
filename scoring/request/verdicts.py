"""What the asking listener loves and bans. A track's name stands for every track of that name."""

from scoring.request.query import Query
from state.facts.lookup import artist_with, track_with
from state.facts.namesakes import tracks_with_name
from state.facts.verdicts import BANNED_ARTISTS, BANNED_TRACKS, LOVED_ARTISTS, LOVED_TRACKS
from state.hashing import mix, slot_of
from state.kernel import Array, empty, i4, routine
from state.tables import NONE, Tables

# How many times likelier a love makes a track. These are choices: no log at hand has loves.
LOVED_TRACK_GAIN, LOVED_ARTIST_GAIN = 4.0, 2.0
_HOUR = 3600
# A love of what the catalogue lacks gives nothing, so up to this many are tried for each place.
_TRIES = 8


@routine
def _hashes(query: Query, kind: int) -> Array[int]:
    return query.verdicts[query.verdict_bounds[kind] : query.verdict_bounds[kind + 1]]


@routine
def _holds(query: Query, kind: int, value: int) -> bool:
    """Hashes are evenly spread, so the search starts where this one should be."""
    hashes = _hashes(query, kind)
    if not len(hashes):
        return False
    place = (value >> 39) * len(hashes) >> 24
    while place and hashes[place] > value:
        place -= 1
    while place < len(hashes) - 1 and hashes[place] < value:
        place += 1
    return hashes[place] == value


@routine
def _holds_track(tables: Tables, query: Query, kind: int, track: int) -> bool:
    tiebreak, name = tables.tracks[track].tiebreak, tables.track_names[track]
    return _holds(query, kind, tiebreak) or (name != tiebreak and _holds(query, kind, name))


@routine
def is_banned_artist(tables: Tables, query: Query, artist: int) -> bool:
    return artist != NONE and _holds(query, BANNED_ARTISTS, tables.artists[artist].tiebreak)


@routine
def is_banned(tables: Tables, query: Query, track: int) -> bool:
    artist = tables.tracks[track].artist
    return is_banned_artist(tables, query, artist) or _holds_track(
        tables, query, BANNED_TRACKS, track
    )


@routine
def is_loved_artist(tables: Tables, query: Query, artist: int) -> bool:
    return artist != NONE and _holds(query, LOVED_ARTISTS, tables.artists[artist].tiebreak)


@routine
def is_loved(tables: Tables, query: Query, track: int) -> bool:
    return _holds_track(tables, query, LOVED_TRACKS, track)


@routine
def love_gain(tables: Tables, query: Query, track: int) -> float:
    if not query.asked.loves:
        return 1.0
    if is_loved(tables, query, track):
        return LOVED_TRACK_GAIN
    return LOVED_ARTIST_GAIN if is_loved_artist(tables, query, tables.tracks[track].artist) else 1.0


@routine
def _track_for(tables: Tables, own: int, value: int) -> int:
    """The track with this id, or else the first that is offered under this name, or NONE."""
    track = track_with(tables, value)
    if track != NONE and tables.tracks[track].offered:
        return track
    for other in tracks_with_name(tables, value):
        if tables.tracks[other].offered:
            return other
    return slot_of(tables.own_names[own], value).lent if len(tables.own_names[own]) else NONE


@routine
def _some_loved(tables: Tables, query: Query, kind: int, most: int) -> Array[int]:
    hashes, found, count = _hashes(query, kind), empty(most, i4), 0
    start = mix(query.asked.at // _HOUR, 1)
    for step in range(min(len(hashes), _TRIES * most)):
        if count == most:
            break
        value = hashes[(start % len(hashes) + step) % len(hashes)]
        if kind == LOVED_ARTISTS:
            found[count] = artist_with(tables, value)
        else:
            found[count] = _track_for(tables, query.asked.own, value)
        is_new = found[count] != NONE
        for earlier in found[:count]:
            is_new &= earlier != found[count]
        count += is_new
    return found[:count]


@routine
def loved_tracks(tables: Tables, query: Query, most: int) -> Array[int]:
    """Up to so many, and others each hour if there are more. They may not be `allowed`."""
    return _some_loved(tables, query, LOVED_TRACKS, most)


@routine
def loved_artists(tables: Tables, query: Query, most: int) -> Array[int]:
    """The same of artists."""
    return _some_loved(tables, query, LOVED_ARTISTS, most)
