"""The Last.fm 1K research set: six columns with no header and no quoting."""

import re

from replay.reading.table import FileSample, Layout

_MBID = r"([\da-f-]{36})?"
_ROW = rf"[^\t]+\t\d{{4}}-\d\d-\d\d[T ]\d\d:[^\t]+\t{_MBID}\t[^\t]+\t{_MBID}\t[^\t]+"


class Lastfm1K(Layout):
    source = "lastfm-1k"
    header = ("user", "played_at", "artist_mbid", "artist", "uri", "title")
    quoted = False

    def is_mine(self, sample: FileSample) -> bool:
        return re.fullmatch(_ROW, sample.row) is not None
