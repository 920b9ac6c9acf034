"""Koito's export: `listens`, whose tracks, albums and artists go by their primary aliases."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from replay.reading.table import FileSample, Layout

_NAMED = {"aliases": pl.List(pl.Struct({"alias": pl.String, "is_primary": pl.Boolean}))}


def _primary(items: pl.Expr) -> pl.Expr:
    """Or else the first."""
    marked = items.list.filter(pl.element().struct.field("is_primary"))
    return pl.when(marked.list.len() > 0).then(marked).otherwise(items).list.first()


def _name(thing: pl.Expr) -> pl.Expr:
    return _primary(thing.struct.field("aliases")).struct.field("alias")


class Koito(Layout):
    source = "koito"
    personal = joins_by_mbid = True
    nested: Mapping[str, Any] = {
        "track": pl.Struct({**_NAMED, "mbid": pl.String, "duration": pl.Float64}),
        "album": pl.Struct(_NAMED),
        "artists": pl.List(pl.Struct({**_NAMED, "is_primary": pl.Boolean})),
    }

    def is_mine(self, sample: FileSample) -> bool:
        return "listens" in sample.envelope and sample.columns >= {"listenedat", "track", "artists"}

    def flatten(self, records: pl.DataFrame) -> pl.DataFrame:
        track = pl.col("track")
        return records.with_columns(
            artist_name=_name(_primary(pl.col("artists"))),
            track_name=_name(track),
            release_name=_name(pl.col("album")),
            uri=track.struct.field("mbid"),
            duration_ms=track.struct.field("duration").replace(0, None) * 1000,
        )
