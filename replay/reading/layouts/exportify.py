"""A Spotify playlist as Exportify saves it. The time at which a track was added is no play."""

from collections.abc import Mapping
from pathlib import PurePath

import polars as pl

from replay.reading.table import FileSample, FileTable, Layout


class Exportify(Layout):
    adds = ("playlist",)
    own_names: Mapping[str, str] = {"artist_uris": "artisturis"}

    def is_mine(self, sample: FileSample) -> bool:
        return sample.columns >= {"trackname", "artistnames", "addedat"}

    def adapt(self, table: FileTable) -> None:
        # One version joins the artists with ";". Another has commas, and escapes those in names.
        names, has_commas = table.text("artist"), table.text("artist_uris").str.contains(",")
        first = pl.when(has_commas).then(names.str.extract(r"^((?:\\,|[^,])+)")).otherwise(names)
        artist = first.str.extract("^([^;]+)").str.replace_all(r"\,", ",", literal=True)
        table.set(artist=artist, playlist=pl.lit(PurePath(table.name).stem))
        table.own_playlists()
