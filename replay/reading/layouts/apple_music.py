"""Apple Music's `Play Activity.csv`, which is in no order, and splits a play at each pause."""

from collections.abc import Mapping

import polars as pl

from replay.reading.table import LINE, FileSample, FileTable, Layout
from replay.reading.times import seconds_of

_ENDED = "NATURAL_END_OF_TRACK"
_LEFT = "^(?:TRACK_SKIPPED|MANUALLY_SELECTED)"
_KEPT = ("played_at", "artist", "title", "album", "duration_ms")
_NUMBERS = ("ms_played", "duration_ms", "from_ms")


class AppleMusic(Layout):
    source = "apple-music"
    personal = utc = is_read_whole = True
    own_names: Mapping[str, str] = {
        "title": "contentname",
        "played_at": "eventstarttimestamp",
        "ended_at": "eventendtimestamp",
        "ms_played": "playdurationmilliseconds",
        "duration_ms": "mediadurationinmilliseconds",
        "from_ms": "startpositioninmilliseconds",
        "event": "eventtype",
        "reason": "endreasontype",
    }

    def is_mine(self, sample: FileSample) -> bool:
        return sample.columns >= {"eventstarttimestamp", "eventendtimestamp", "endreasontype"}

    def adapt(self, table: FileTable) -> None:
        if table.kind != "plays":
            return
        table.leave_out("an event that is no play", table.text("event") != "PLAY_END")
        numbers = {it: table.text(it).cast(pl.Float64, strict=False) for it in _NUMBERS}
        table.set(**{field: pl.when(it >= 0).then(it) for field, it in numbers.items()})
        table.set(played_at=seconds_of(table, "played_at"), ended_at=seconds_of(table, "ended_at"))
        worked_out = pl.col("ended_at") - pl.col("ms_played").fill_null(0) / 1000
        table.set(
            played_at=pl.coalesce("played_at", worked_out),
            reason=table.text("reason").fill_null(""),
        )
        track, reason, heard = pl.struct("artist", "title"), pl.col("reason"), pl.col("ms_played")
        is_over = (reason == _ENDED) | reason.str.contains(_LEFT)
        goes_on = (track == track.shift()) & ~is_over.shift() & (pl.col("from_ms") > 0)
        parts = table.rows.sort("played_at", maintain_order=True).with_columns(
            play=(~goes_on.fill_null(False)).cum_sum()
        )
        table.rows = parts.group_by("play", maintain_order=True).agg(
            pl.first(LINE, *filter(table.__contains__, _KEPT)),
            ms_played=pl.when(heard.count() > 0).then(heard.sum()),
            skipped=reason.last().str.contains(_LEFT),
        )
