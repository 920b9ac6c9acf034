"""The file formats, one to a module. Each has `is_mine(file)` and `read(file, context)`."""

from io import BytesIO, TextIOWrapper
from typing import Protocol

from replay.reading.context import ImportContext
from replay.reading.errors import MalformedFile
from replay.reading.files import File
from replay.reading.formats import delimited, json_records, m3u, parquet
from replay.reading.table import FileTable


class Format(Protocol):
    def is_mine(self, file: File) -> bool: ...

    def read(self, file: File, context: ImportContext) -> FileTable: ...


# The first that claims a file reads it.
_BINARY: list[Format] = [parquet]
_TEXT: list[Format] = [m3u, json_records, delimited]


def read_table(file: File, context: ImportContext) -> FileTable:
    """The rows of a file of any format, under Segue's field names and not yet checked."""
    reader = next((each for each in _BINARY if each.is_mine(file)), None)
    if reader is None:
        file.data = _plain_text(file)
        reader = next(each for each in _TEXT if each.is_mine(file))
    table = reader.read(file, context)
    table.layout.adapt(table)
    return table


def _plain_text(file: File) -> bytes:
    """UTF-8 with no byte-order mark, and a line feed for every line end."""
    try:
        text = TextIOWrapper(BytesIO(file.data), "utf-8-sig").read()
    except UnicodeDecodeError as problem:
        line = problem.object.count(b"\n", 0, problem.start) + 1
        raise MalformedFile(
            f"{file.name}:{line} is not UTF-8 text: save the file as UTF-8"
        ) from None
    if not text or text.isspace():
        raise MalformedFile(f"{file.name} is empty")
    return text.encode()
