"""Writing lists and exports."""

from replay.writing.exports import json_lines, write_export
from replay.writing.lists import to_csv, to_m3u

__all__ = ["json_lines", "to_csv", "to_m3u", "write_export"]
