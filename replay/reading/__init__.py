"""Reading histories, playlists, tags, follows and libraries from the files that people have."""

from replay.reading.errors import UnreadableFile
from replay.reading.history import History, HistoryStream, listed, read_history, stream_history
from replay.reading.options import ReadOptions
from replay.reading.report import LeftOut

__all__ = [
    "History",
    "HistoryStream",
    "LeftOut",
    "ReadOptions",
    "UnreadableFile",
    "listed",
    "read_history",
    "stream_history",
]
