"""The library of iTunes and Apple Music, as XML: its songs, or the listener's playlists."""

import plistlib
from collections.abc import Iterator
from typing import Any
from xml.parsers.expat import ExpatError

import msgspec
import polars as pl
from msgspec import Struct

from replay.reading.context import ImportContext
from replay.reading.errors import MalformedFile, UnknownLayout, first_line
from replay.reading.files import File
from replay.reading.formats.locations import path_of
from replay.reading.table import LINE, FileTable, numbered_apart

_KEYS = {
    "artist": "Artist",
    "title": "Name",
    "album": "Album",
    "tags": "Genre",
    "duration_ms": "Total Time",
    "disc": "Disc Number",
    "number": "Track Number",
    "released": "Year",
    "location": "Location",
}
_NO_MUSIC = ("Podcast", "Audiobook", "Movie", "TV Show", "iTunesU")


class _Item(Struct, rename={"track": "Track ID"}):
    track: int


class _Playlist(Struct, rename="pascal"):
    name: str = ""
    items: list[_Item] = msgspec.field(default=[], name="Playlist Items")
    master: bool = False
    folder: bool = False
    built_in: int = msgspec.field(default=0, name="Distinguished Kind")


class _Library(Struct, rename="pascal"):
    tracks: dict[str, dict[str, Any]]
    playlists: list[_Playlist] = []


def is_mine(file: File) -> bool:
    return b"<plist" in file.head


def read(file: File, context: ImportContext) -> Iterator[FileTable]:
    try:
        document = plistlib.loads(file.read(0, file.size), fmt=plistlib.FMT_XML)
        library = msgspec.convert(document, _Library)
    except msgspec.ValidationError as problem:
        raise UnknownLayout(f"{file.name} is no iTunes library: {problem}") from None
    except (ExpatError, ValueError, LookupError, AttributeError) as problem:
        raise MalformedFile(f"{file.name} is not valid XML: {first_line(problem)}") from None
    entries = [("", it) for it in library.tracks.values()]
    if not context.options.library:
        made = [it for it in library.playlists if not (it.master or it.folder or it.built_in)]
        entries = [
            (name, library.tracks.get(str(item.track), {}))
            for name, playlist in zip(numbered_apart(it.name for it in made), made, strict=True)
            for item in playlist.items
        ]
        if not entries:
            raise UnknownLayout(f"{file.name} has no playlists: --library takes its songs")
    columns: dict[str, list[Any]] = {
        field: [str(track[key]) if key in track else None for _, track in entries]
        for field, key in _KEYS.items()
    }
    columns["location"] = [it and path_of(it) for it in columns["location"]]
    columns["playlist"] = [name for name, _ in entries]
    rows = pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).with_row_index(LINE, 1)
    table = FileTable(file.name, rows, context, by_line=False)
    is_other = [any(map(track.get, _NO_MUSIC)) for _, track in entries]
    table.leave_out("a podcast, an audiobook or a film", pl.Series(is_other, dtype=pl.Boolean))
    table.own_playlists()
    yield table
