"""The export of lastfm-to-csv: four columns with no header, and times to the minute."""

import re

from replay.reading.table import FileSample, Layout

_ROW = r"([^\t]*\t){3}\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4},? \d\d?:\d\d[^\t]*"


class LastfmToCsv(Layout):
    source = "lastfm-to-csv"
    personal = True
    utc = True
    header = ("artist", "album", "title", "played_at")

    def is_mine(self, sample: FileSample) -> bool:
        return re.fullmatch(_ROW, sample.row) is not None
