"""The names that columns go by, and what a table with them holds."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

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
    "disc": "disc discnumber discno",
    "number": "number tracknumber trackno",
    "released": "released releasedate albumreleasedate year",
}
FIELDS = {field: names.split() for field, names in _NAMES.items()} | {
    field: [field.replace("_", "")]
    for field in Play.__struct_fields__
    if field not in (*_NAMES, "type")
}
# Columns that decide something about a row, and are not stored.
CLUES = ("type", "date", "reasonend", "incognitomode")

Kind = Literal["plays", "playlists", "tags", "follows", "library"]


def plain_name(column: str) -> str:
    """A column's name without its case and punctuation.

    >>> plain_name("Played At "), plain_name("ms_played")
    ('playedat', 'msplayed')
    """
    # lastfmstats writes "Date#" and the user.
    return re.sub(r"(?<=^date)#.*|[\W_]+", "", column.casefold()) or column.strip()


def columns_of(
    columns: Collection[str], mapping: Mapping[str, str], own_names: Mapping[str, str]
) -> dict[str, str]:
    """The column that holds each field or clue.

    The user's `mapping` decides first, then a layout's `own_names`, and then the common names.
    """
    free = {plain_name(column): column for column in reversed(list(columns))}
    chosen = {
        field: column if column in columns else free[plain_name(column)]
        for field, column in mapping.items()
        if plain_name(column) in free
    }
    for field, name in own_names.items():
        if name in free:
            chosen.setdefault(field, free[name])
    for field, names in (FIELDS | {clue: [clue] for clue in CLUES}).items():
        unused = (free[n] for n in names if n in free and free[n] not in chosen.values())
        if field not in chosen and (column := next(unused, None)):
            chosen[field] = column
    if "ended_at" in mapping and "played_at" not in mapping and "ended_at" in chosen:
        chosen.pop("played_at", None)
    return chosen


def is_guessed_tags(chosen: Mapping[str, str], columns: Collection[str]) -> bool:
    """Histories, playlists and libraries all have genres. Only a table of nothing else is tags."""
    is_genre = plain_name(chosen.get("tags", "")).startswith("genre") and "tag" not in chosen
    used = {
        chosen.get(it) for it in ("track_id", "artist", "title", "album", "uri", "tags", "count")
    }
    return is_genre and any(it and it not in used for it in columns)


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
