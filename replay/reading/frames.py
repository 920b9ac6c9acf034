"""A pandas or polars frame as a Parquet file, so that it is read just as a table is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from replay.reading.errors import UnreadableFile, first_line
from replay.reading.files import File
from replay.reading.spill import spooled

NAME = "the frame"


def is_frame(value: object) -> bool:
    """Told without importing pandas."""
    return any(kind.__name__ in ("DataFrame", "LazyFrame") for kind in type(value).__mro__)


def file_of(frame: Any) -> Iterator[File]:
    with spooled([]) as stream:
        try:
            table = frame if isinstance(frame, pl.DataFrame | pl.LazyFrame) else _of_pandas(frame)
            table.lazy().collect().write_parquet(stream, compression="lz4", statistics=False)
        except (pl.exceptions.PolarsError, TypeError, ValueError) as problem:
            raise UnreadableFile(f"cannot read {NAME}: {first_line(problem)}") from None
        stream.flush()
        yield File(NAME, stream, None, found=False)


def _of_pandas(frame: Any) -> pl.DataFrame:
    """`polars.from_pandas` would need pyarrow."""
    frame = frame.reset_index() if any(frame.index.names) else frame
    return pl.DataFrame([_column(values).alias(str(name)) for name, values in frame.items()])


def _column(values: Any) -> pl.Series:
    if getattr(values.dtype, "tz", None) is not None:
        return _column(values.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        unit = f"{values.dtype.kind}8[us]" if values.dtype.kind in "mM" else None
        return pl.Series(values.to_numpy(unit), nan_to_null=True)
    return pl.Series(values.astype(object).where(values.notna(), None).tolist(), strict=False)
