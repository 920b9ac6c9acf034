"""Spotify's extended history: `Streaming_History_Audio_*.json` or `endsong_*.json`."""

from collections.abc import Mapping

import polars as pl

from replay.reading.table import FileSample, FileTable, Layout
from state.derived.timeline import LATEST_ECHO_SECONDS, OTHER_SOURCE_SECONDS

_TIME = "%Y-%m-%dT%H:%M:%SZ"
# `offline_timestamp` can be 0 or 1.
_FOUNDED_MS = 1_200_000_000_000


class SpotifyExtended(Layout):
    source = "spotify-extended"
    personal = True
    utc = True
    to_the_second = True
    own_names: Mapping[str, str] = {
        "ended_at": "ts",
        "episode": "episodename",
        "audiobook": "audiobooktitle",
        "offline": "offline",
        "started": "offlinetimestamp",
    }

    def is_mine(self, sample: FileSample) -> bool:
        return sample.columns >= {"ts", "mastermetadatatrackname"}

    def adapt(self, table: FileTable) -> None:
        """`ts` is when an offline play was uploaded, and when a paused one was finished."""
        if not all(it in table for it in ("started", "ended_at", "ms_played")):
            return
        ended = table.text("ended_at").str.to_datetime(_TIME, strict=False, time_unit="ms")
        number = table.text("started").cast(pl.Float64, strict=False)
        started = pl.when(number > 1e11).then(number).otherwise(number * 1000)
        heard = table.text("ms_played").cast(pl.Float64, strict=False)
        late = (ended.dt.epoch("ms") - started - heard) / 1000
        # Any less is matched with other reports as it is, earlier imports of this file among them.
        is_offline = table.text("offline").str.to_lowercase().eq_missing("true")
        least = pl.when(is_offline).then(OTHER_SOURCE_SECONDS).otherwise(LATEST_ECHO_SECONDS)
        true_end = (started + heard).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
        is_late = (started > _FOUNDED_MS) & (late > least)
        true_end = pl.when(is_late).then(true_end).dt.strftime(_TIME)
        table.set(ended_at=pl.coalesce(true_end, table.text("ended_at")))

    def leave_out_non_plays(self, table: FileTable) -> None:
        spoken = table.filled("episode") | table.filled("audiobook")
        table.leave_out("a podcast or an audiobook", spoken)
