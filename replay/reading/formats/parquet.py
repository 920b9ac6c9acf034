"""Parquet tables."""

from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from replay.reading.context import ImportContext
from replay.reading.errors import UnreadableFile, first_line
from replay.reading.files import File
from replay.reading.layouts import layout_of
from replay.reading.table import LINE, FileTable

# A few bytes can stand for any number of equal rows.
FREE_ROWS = 5_000_000
ROWS_A_BYTE = 10
PIECE_ROWS = 1_000_000


def is_mine(file: File) -> bool:
    return file.head.startswith(b"PAR1")


def read(file: File, context: ImportContext) -> Iterator[FileTable]:
    name = file.name
    try:
        # A small file may have no descriptor. Given a Python stream, polars reads all of it.
        source = file.read(0, file.size) if file.is_small else f"/dev/fd/{file.stream.fileno()}"
        scan = pl.scan_parquet(source)
        header = scan.collect_schema().names()
        if not context.understands(header, layout := layout_of(header)):
            raise context.unknown_columns(name, header)
        length = scan.select(pl.len()).collect().item()
        if length > FREE_ROWS + ROWS_A_BYTE * file.size:
            raise UnreadableFile(
                f"{name} is past the limit of {FREE_ROWS:,} rows plus {ROWS_A_BYTE} for each byte"
            )
        columns = context.columns(header, layout.own_names)
        scan = scan.select(
            **{field: pl.nth(header.index(column)) for field, column in columns.items()}
        ).with_columns(cs.binary().cast(pl.String), cs.duration().dt.total_milliseconds())
        for start in range(0, length, PIECE_ROWS):
            rows = scan.slice(start, PIECE_ROWS).collect().with_row_index(LINE, start + 1)
            yield FileTable(name, rows, context, layout, by_line=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as problem:
        raise UnreadableFile(f"{name} is a damaged Parquet file: {first_line(problem)}") from None
