"""The `.scrobbler.log` of portable players."""

import re

import polars as pl

from replay.reading.table import FileSample, FileTable, Layout

_ROW = r"([^\t]*\t){5}[LS]\t\d[^\t]*(\t[^\t]*)?"


class ScrobblerLog(Layout):
    source = "scrobbler-log"
    personal = joins_by_mbid = True
    header = ("artist", "album", "title", "number", "duration_ms", "skipped", "played_at", "uri")
    remark_prefixes = ("#AUDIOSCROBBLER/", "#TZ/", "#CLIENT/", "#ARTIST")
    quoted = False

    def is_mine(self, sample: FileSample) -> bool:
        return re.fullmatch(_ROW, sample.row) is not None

    def adapt(self, table: FileTable) -> None:
        table.set(
            duration_ms=pl.col("duration_ms").cast(pl.Float64, strict=False) * 1000,
            skipped=pl.col("skipped").str.to_uppercase().replace({"S": "true", "L": "false"}),
        )
        table.local_epoch = "#TZ/UTC" not in table.remarks
        if "#TZ/UNKNOWN" in table.remarks:
            zone = table.context.options.timezone or "UTC: give the player's zone with --timezone"
            table.note(f"its times are in local time (#TZ/UNKNOWN), and were read as {zone}")
