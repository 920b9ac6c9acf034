"""The order of declared tracks on their albums. An album is one artist's.

An artist's row of `Tables.artist_albums` has their numbered tracks by album, and then in order.
"""

from state.derived.ordered import enlist, place_in_ranking
from state.facts.namesakes import tracks_with_name
from state.kernel import Array, int64, kernel, routine
from state.records import OnAlbum
from state.tables import NONE, Tables

# Trusted ones come first, and listeners' tokens can add any number.
_MOST_NAMESAKES = 16


@routine
def _order(place: int, tiebreak: int) -> int:
    return -(int64(place) << 32 | tiebreak >> 31)


@routine
def _enlist(tables: Tables, artist: int, track: int, sign: int) -> None:
    on = tables.track_albums[track]
    if on.album and on.place:
        order = _order(on.place, tables.tracks[track].tiebreak)
        enlist(tables.artist_albums, artist, track, on.album, order, sign)


@kernel
def put_on_albums(
    tables: Tables, tracks: Array[int], artists: Array[int], albums: Array[OnAlbum]
) -> None:
    """Call it while the tracks still have their old artists."""
    for at, track in enumerate(tracks):
        _enlist(tables, tables.tracks[track].artist, track, -1)
        tables.track_albums[track] = albums[at]
        _enlist(tables, artists[at], track, 1)


@routine
def _numbered(tables: Tables, track: int) -> int:
    """The track or else a namesake that has a place, on the same album if possible, or NONE."""
    albums, found = tables.track_albums, NONE
    if albums[track].place:
        return track
    for other in tracks_with_name(tables, tables.track_names[track])[:_MOST_NAMESAKES]:
        if albums[other].album and albums[other].place:
            if albums[other].album == albums[track].album:
                return other
            found = other if found == NONE else found
    return found


@routine
def _offered_as(tables: Tables, track: int) -> int:
    """The track, or the one with an id that is offered for a declaration by name, or NONE."""
    about = tables.tracks[track]
    if not about.private:
        return track if about.offered else NONE
    for other in tracks_with_name(tables, about.tiebreak)[:_MOST_NAMESAKES]:
        if tables.tracks[other].offered and not tables.tracks[other].private:
            return other
    return NONE


@routine
def next_on_album(tables: Tables, track: int) -> int:
    """The first available track after this one on its album, or NONE."""
    artist = tables.tracks[track].artist
    if artist == NONE or not len(tables.artist_albums[artist]):
        return NONE
    numbered = _numbered(tables, track)
    if numbered == NONE:
        return NONE
    on, row = tables.track_albums[numbered], tables.artist_albums[artist]
    for later in row[place_in_ranking(row, on.album, _order(on.place + 1, 0)) :]:
        if later.rank != on.album:
            break
        offered = _offered_as(tables, later.item)
        if offered != NONE:
            return offered
    return NONE


@routine
def follows_on_album(tables: Tables, earlier: int, later: int) -> bool:
    """Whether a track, or a namesake of it, is the next after another."""
    following, names = next_on_album(tables, earlier), tables.track_names
    return following != NONE and (following == later or names[following] == names[later] != 0)
