"""The exports of lastfmstats: JSON with `username` and `scrobbles`, or CSV with `Date#USER`."""

import polars as pl

from replay.reading.table import FileSample, FileTable, Layout


class Lastfmstats(Layout):
    source = "lastfmstats"
    personal = True

    def is_mine(self, sample: FileSample) -> bool:
        is_csv = sample.columns == {"artist", "album", "albumid", "track", "date"}
        return is_csv or "scrobbles" in sample.envelope

    def adapt(self, table: FileTable) -> None:
        if table.remarks and (user := table.remarks[-1].partition("#")[2].strip('" ')):
            table.set(user=pl.lit(user))
