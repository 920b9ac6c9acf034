"""Parquet tables."""

import polars as pl
import polars.selectors as cs

from replay.reading.errors import UnreadableFile, first_line
from replay.reading.layouts import layout_of
from replay.reading.table import LINE, Reading, Table

# A few bytes can stand for any number of equal rows.
FREE_ROWS = 5_000_000
ROWS_A_BYTE = 10


def read_parquet(name: str, data: bytes, reading: Reading) -> Table:
    try:
        file = pl.scan_parquet(data)
        header = file.collect_schema().names()
        if not reading.understands(header):
            raise reading.unknown_columns(name, header)
        if file.select(pl.len()).collect().item() > FREE_ROWS + ROWS_A_BYTE * len(data):
            raise UnreadableFile(
                f"{name} is past the limit of {FREE_ROWS:,} rows plus {ROWS_A_BYTE} for each byte"
            )
        columns = {field: pl.nth(header.index(c)) for field, c in reading.columns(header).items()}
        rows = (
            file.select(**columns)
            .with_columns(cs.binary().cast(pl.String), cs.duration().dt.total_milliseconds())
            .collect()
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as problem:
        raise UnreadableFile(f"{name} is a damaged Parquet file: {first_line(problem)}") from None
    return Table(name, rows.with_row_index(LINE, 1), reading, layout_of(header), by_line=False)
