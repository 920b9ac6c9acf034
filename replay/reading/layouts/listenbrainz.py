"""ListenBrainz's export, whose listens keep their track in `track_metadata`."""

from collections.abc import Mapping

import polars as pl

from replay.reading.table import FileSample, Layout
from topics import limits

_NAMES = dict.fromkeys(["artist_name", "track_name", "release_name"], pl.String)
_DETAILS = dict.fromkeys(["duration_ms", "duration", "recording_mbid", "spotify_id"], pl.String)
_TRACK = pl.Struct({**_NAMES, "additional_info": pl.Struct(_DETAILS)})


class ListenBrainz(Layout):
    source = "listenbrainz-export"
    nested: Mapping[str, pl.Struct] = {"track_metadata": _TRACK}

    def is_mine(self, sample: FileSample) -> bool:
        return sample.columns >= {"listenedat", "trackname"}

    def flatten(self, records: pl.DataFrame) -> pl.DataFrame:
        field = pl.col("track_metadata").struct.field
        detail = field("additional_info").struct.field
        seconds = detail("duration").cast(pl.Float64, strict=False)
        duration = pl.coalesce(detail("duration_ms").cast(pl.Float64, strict=False), seconds * 1000)
        return records.with_columns(
            *map(field, _NAMES),
            # Clients put anything in here, and a listen is worth keeping without it.
            duration_ms=pl.when(duration.is_between(0, limits.LONGEST_MS)).then(duration),
            uri=pl.coalesce(detail("recording_mbid"), detail("spotify_id")),
        )
