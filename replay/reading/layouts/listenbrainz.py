"""ListenBrainz's export, whose listens keep their track in `track_metadata`."""

from collections.abc import Mapping
from pathlib import PurePath

import msgspec
import polars as pl

from replay.reading.context import ImportContext
from replay.reading.files import OWNER_FILE, File
from replay.reading.table import FileSample, FileTable, Layout
from topics import limits

_NAMES = dict.fromkeys(["artist_name", "track_name", "release_name"], pl.String)
_DETAILS = dict.fromkeys(
    ["duration_ms", "duration", "recording_mbid", "spotify_id", "submission_client"], pl.String
)
_INFO = pl.Struct({**_DETAILS, "artist_names": pl.List(pl.String)})
_MAPPING = pl.Struct({"recording_mbid": pl.String})
_TRACK = pl.Struct({**_NAMES, "additional_info": _INFO, "mbid_mapping": _MAPPING})


class _Owner(msgspec.Struct):
    user_id: int
    username: str


def note_owner(file: File, context: ImportContext) -> bool:
    """Whether this is the file that names the listener of those beside it and below."""
    if not file.found or PurePath(file.name).name != OWNER_FILE:
        return False
    try:
        owner = msgspec.json.decode(file.head, type=_Owner)
    except msgspec.DecodeError, UnicodeError:
        return False
    context.owners[file.name.removesuffix(OWNER_FILE)] = owner.username
    return True


class ListenBrainz(Layout):
    source = "listenbrainz-export"
    joins_by_mbid = True
    nested: Mapping[str, pl.Struct] = {"track_metadata": _TRACK}

    def is_mine(self, sample: FileSample) -> bool:
        return "trackmetadata" in sample.columns or sample.columns >= {"listenedat", "trackname"}

    def flatten(self, records: pl.DataFrame) -> pl.DataFrame:
        field = pl.col("track_metadata").struct.field
        detail = field("additional_info").struct.field
        seconds = detail("duration").cast(pl.Float64, strict=False)
        duration = pl.coalesce(detail("duration_ms").cast(pl.Float64, strict=False), seconds * 1000)
        first, mapped = detail("artist_names").list.first(), field("mbid_mapping").struct.field
        is_joined = (
            (first != "")
            & field("artist_name").str.starts_with(first)
            & (detail("artist_names").list.len() > 1)
        )
        client = detail("submission_client").replace("", None).str.head(limits.TEXT_LENGTH)
        return records.with_columns(
            field("track_name", "release_name"),
            artist_name=pl.when(is_joined).then(first).otherwise(field("artist_name")),
            # As the API has it. Two clients may both have reported a play.
            source=client.fill_null(self.source),
            # Clients put anything in here, and a listen is worth keeping without it.
            duration_ms=pl.when(duration.is_between(0, limits.LONGEST_MS)).then(duration),
            uri=pl.coalesce(
                detail("recording_mbid"), mapped("recording_mbid"), detail("spotify_id")
            ),
        )

    def adapt(self, table: FileTable) -> None:
        for folder, owner in table.context.owners.items():
            if table.name.startswith(folder):
                table.set(user=table.text("user").fill_null(owner))
