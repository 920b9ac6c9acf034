"""XSPF lists: a library, or one playlist."""

from collections.abc import Iterator
from pathlib import PurePath
from urllib.parse import unquote
from xml.etree import ElementTree

import polars as pl

from replay.reading.context import ImportContext
from replay.reading.errors import MalformedFile, first_line
from replay.reading.files import File
from replay.reading.formats import locations
from replay.reading.table import LINE, FileTable

_TAGS = {
    "location": "location",
    "artist": "creator",
    "title": "title",
    "album": "album",
    "number": "trackNum",
    "duration_ms": "duration",
}


def is_mine(file: File) -> bool:
    return file.name.lower().endswith(".xspf") or b"//xspf.org/ns/" in file.head


def read(file: File, context: ImportContext) -> Iterator[FileTable]:
    try:
        root = ElementTree.fromstring(file.read(0, file.size))
    except (ElementTree.ParseError, ValueError, LookupError) as problem:
        raise MalformedFile(f"{file.name} is not valid XML: {first_line(problem)}") from None
    tracks = root.findall("{*}trackList/{*}track")
    columns = {
        field: [it.findtext(f"{{*}}{tag}", "").strip() or None for it in tracks]
        for field, tag in _TAGS.items()
    }
    # Here a relative path is a URL too.
    columns["location"] = [
        it and (locations.path_of(it) if ":" in it else unquote(it)) for it in columns["location"]
    ]
    entries = pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).with_row_index(LINE, 1)
    entries = locations.with_names_in_paths(entries).with_columns(
        location=locations.from_anywhere(file.path), playlist=pl.lit(PurePath(file.name).stem)
    )
    rows = locations.completed(entries, context.options.library)
    table = FileTable(file.name, rows, context, by_line=False)
    table.own_playlists()
    yield table
