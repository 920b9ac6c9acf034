"""The names that columns go by, and what is known of each kind of export."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct

from topics.messages import Play

# Each field's names as `plain_name` gives them, the most trusted first.
# The other fields of a play go by their own names.
_NAMES = {
    "user": "user userid username listener listenerid follower followerid",
    "played_at": "playedat uts listenedat timestamp startedat starttime datetime ts time date"
    " utctime",
    "ended_at": "endedat endtime",
    "track_id": "trackid itemid songid",
    "artist": "artist artistname artistnames mastermetadataalbumartistname artistid",
    "title": "title tracktitle trackname songtitle songname mastermetadatatrackname track song",
    "album": "album albumname albumtitle releasename mastermetadataalbumalbumname",
    "uri": "uri spotifytrackuri trackuri trackmbid recordingmbid",
    "session": "session sessionid",
    "playlist": "playlist playlistid playlistname",
    "position": "position pos",
    "tag": "tag tagname",
    "count": "count weight",
    "friend": "friend friendid followee followeeid follows",
    "location": "location path filepath file filename url",
    "tags": "tags genre genres",
    "available": "available",
    "regions": "regions",
}
FIELDS = {field: names.split() for field, names in _NAMES.items()} | {
    field: [field.replace("_", "")]
    for field in Play.__struct_fields__
    if field not in (*_NAMES, "type")
}
# Columns that decide something about a row, and are not stored.
CLUES = ("type", "date", "reasonend", "incognitomode", "episodename", "audiobooktitle")

Kind = Literal["plays", "playlists", "tags", "follows", "library"]


class Layout(Struct, frozen=True):
    # Plays of two layouts are matched loosely, as two reports of one play.
    source: str | None = None
    # The columns that tell it from the others.
    marks: tuple[str, ...] = ()
    # It is one person's, whatever names it holds.
    personal: bool = False
    # Its times are UTC, though they may not say so.
    utc: bool = False
    # Its Unix times count from midnight on the player's own clock.
    local_epoch: bool = False


TABLE = Layout()
SPOTIFY_EXTENDED = Layout("spotify-extended", ("ts", "mastermetadatatrackname"), True, utc=True)
SPOTIFY_BASIC = Layout("spotify-basic", ("endtime", "trackname", "msplayed"), True, utc=True)
LASTFM_UTS = Layout("lastfm-uts", ("uts",))
LISTENBRAINZ = Layout("listenbrainz-export", ("listenedat", "trackname"))
LASTFM_TO_CSV = Layout("lastfm-to-csv", personal=True, utc=True)
LASTFMSTATS = Layout("lastfmstats", personal=True)
LASTFM_1K = Layout("lastfm-1k")
SCROBBLER_LOG = Layout("scrobbler-log", personal=True)
_MARKED = (SPOTIFY_EXTENDED, SPOTIFY_BASIC, LASTFM_UTS, LISTENBRAINZ)


def plain_name(column: str) -> str:
    """A column's name without its case and punctuation.

    >>> plain_name("Played At "), plain_name("ms_played")
    ('playedat', 'msplayed')
    """
    return re.sub(r"[\W_]+", "", column.casefold()) or column.strip()


def layout_of(columns: Iterable[str]) -> Layout:
    names = set(map(plain_name, columns))
    return next((layout for layout in _MARKED if names.issuperset(layout.marks)), TABLE)


def columns_of(columns: Collection[str], mapping: Mapping[str, str]) -> dict[str, str]:
    """The column that holds each field or clue."""
    free = {plain_name(column): column for column in reversed(list(columns))}
    chosen = {
        field: column if column in columns else free[plain_name(column)]
        for field, column in mapping.items()
        if plain_name(column) in free
    }
    if layout_of(columns) is SPOTIFY_EXTENDED and "played_at" not in chosen:
        chosen.setdefault("ended_at", free["ts"])
    for field, names in (FIELDS | {clue: [clue] for clue in CLUES}).items():
        unused = (free[n] for n in names if n in free and free[n] not in chosen.values())
        if field not in chosen and (column := next(unused, None)):
            chosen[field] = column
    if "ended_at" in mapping and "played_at" not in mapping and "ended_at" in chosen:
        chosen.pop("played_at", None)
    return chosen


def kind_of(fields: Collection[str], library: bool) -> Kind | None:
    """What a table with these fields holds."""
    names_track = "track_id" in fields or ("artist" in fields and "title" in fields)
    timed = "played_at" in fields or "ended_at" in fields
    if library:
        return "library" if names_track else None
    if names_track and "playlist" in fields and not (timed and "user" in fields):
        return "playlists"
    if names_track and timed:
        return "plays"
    if ("tag" in fields or "tags" in fields) and (names_track or "artist" in fields):
        return "tags"
    return "follows" if "friend" in fields and "user" in fields else None
