"""Parquet tables."""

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


def is_mine(file: File) -> bool:
    return file.data.startswith(b"PAR1")


def read(file: File, context: ImportContext) -> FileTable:
    name, data = file.name, file.data
    try:
        scan = pl.scan_parquet(data)
        header = scan.collect_schema().names()
        if not context.understands(header):
            raise context.unknown_columns(name, header)
        if scan.select(pl.len()).collect().item() > FREE_ROWS + ROWS_A_BYTE * len(data):
            raise UnreadableFile(
                f"{name} is past the limit of {FREE_ROWS:,} rows plus {ROWS_A_BYTE} for each byte"
            )
        layout = layout_of(header)
        columns = context.columns(header, layout.own_names)
        rows = (
            scan.select(
                **{field: pl.nth(header.index(column)) for field, column in columns.items()}
            )
            .with_columns(cs.binary().cast(pl.String), cs.duration().dt.total_milliseconds())
            .collect()
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as problem:
        raise UnreadableFile(f"{name} is a damaged Parquet file: {first_line(problem)}") from None
    return FileTable(name, rows.with_row_index(LINE, 1), context, layout, by_line=False)
