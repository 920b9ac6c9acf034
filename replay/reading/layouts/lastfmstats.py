"""The JSON export of lastfmstats: one object, with `username` and `scrobbles`."""

from replay.reading.table import FileSample, Layout


class Lastfmstats(Layout):
    source = "lastfmstats"
    personal = True

    def is_mine(self, sample: FileSample) -> bool:
        return "scrobbles" in sample.envelope
