"""The file formats, one to a module. Each has `is_mine(file)` and `read(file, context)`."""

from collections.abc import Iterator
from typing import Protocol

import polars as pl

from replay.reading.context import ImportContext
from replay.reading.files import File
from replay.reading.formats import delimited, itunes, json_records, m3u, parquet, xspf
from replay.reading.formats.text import Text
from replay.reading.table import FileTable


class TextFormat(Protocol):
    def is_mine(self, text: Text) -> bool: ...

    def read(self, text: Text, context: ImportContext) -> Iterator[FileTable]: ...


class BinaryFormat(Protocol):
    def is_mine(self, file: File) -> bool: ...

    def read(self, file: File, context: ImportContext) -> Iterator[FileTable]: ...


# The first that claims a file reads it.
_BINARY: list[BinaryFormat] = [parquet, itunes, xspf]
_TEXT: list[TextFormat] = [m3u, json_records, delimited]


def read_tables(file: File, context: ImportContext) -> Iterator[FileTable]:
    """A file of any format, in pieces: rows under Segue's field names and not yet checked."""
    if binary := next((each for each in _BINARY if each.is_mine(file)), None):
        tables = binary.read(file, context)
    else:
        text = Text(file)
        tables = next(each for each in _TEXT if each.is_mine(text)).read(text, context)
    for table in tables:
        if table.layout.is_read_whole:
            table.rows = pl.concat([table.rows, *(rest.rows for rest in tables)])
        table.layout.adapt(table)
        yield table
