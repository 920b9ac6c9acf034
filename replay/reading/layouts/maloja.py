"""Maloja's export: `scrobbles`, each with a `track`."""

from collections.abc import Mapping

import polars as pl

from replay.reading.table import FileSample, Layout

_ALBUM = pl.Struct({"albumtitle": pl.String})
_TRACK = pl.Struct(
    {"artists": pl.List(pl.String), "title": pl.String, "album": _ALBUM, "length": pl.Float64}
)


class Maloja(Layout):
    source = "maloja"
    personal = True
    nested: Mapping[str, pl.Struct] = {"track": _TRACK}

    def is_mine(self, sample: FileSample) -> bool:
        is_like = "maloja" in sample.envelope or "origin" in sample.columns
        return is_like and "scrobbles" in sample.envelope

    def flatten(self, records: pl.DataFrame) -> pl.DataFrame:
        field = pl.col("track").struct.field
        return records.with_columns(
            artist_name=field("artists").list.first(),
            track_name=field("title"),
            release_name=field("album").struct.field("albumtitle"),
            duration_ms=field("length") * 1000,
        )
