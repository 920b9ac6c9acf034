"""The common Last.fm export: CSV with a `uts` column."""

from replay.reading.table import FileSample, Layout


class LastfmUts(Layout):
    source = "lastfm-uts"
    joins_by_mbid = True

    def is_mine(self, sample: FileSample) -> bool:
        return "uts" in sample.columns
