"""Replies of Last.fm's `user.getRecentTracks`: one, or an array of pages."""

from collections.abc import Mapping

import msgspec
import polars as pl
from msgspec import Raw, Struct
from msgspec.json import decode

from replay.reading.table import FileSample, FileTable, JsonObject, Layout

_NAMED = pl.Struct({"#text": pl.String, "name": pl.String})


class _Page(Struct):
    track: Raw
    about: JsonObject = msgspec.field(name="@attr")


def _page_of(reply: Raw) -> _Page:
    return decode(decode(reply, type=JsonObject).get("recenttracks", reply), type=_Page)


class LastfmApi(Layout):
    source = "lastfm-api"
    personal = joins_by_mbid = True
    own_names: Mapping[str, str] = {"title": "name", "uri": "mbid"}
    nested: Mapping[str, pl.Struct] = {
        "artist": _NAMED,
        "album": _NAMED,
        "date": pl.Struct({"uts": pl.String}),
    }

    def is_mine(self, sample: FileSample) -> bool:
        return sample.columns >= {"artist", "name", "streamable", "mbid"}

    def unwrap(self, document: list[Raw] | JsonObject) -> tuple[list[Raw], JsonObject] | None:
        if isinstance(document, dict):
            document = [document["recenttracks"]] if "recenttracks" in document else []
        if not (pages := list(map(_page_of, document))):
            return None
        # A page of one track has it in no array.
        lists = (it.track for it in pages)
        tracks = (
            decode(it, type=list[Raw]) if memoryview(it)[:1] == b"[" else [it] for it in lists
        )
        return [track for some in tracks for track in some], pages[0].about

    def flatten(self, records: pl.DataFrame) -> pl.DataFrame:
        artist = pl.col("artist").struct.field
        return records.with_columns(
            artist_name=pl.coalesce(artist("#text"), artist("name")),
            release_name=pl.col("album").struct.field("#text"),
            uts=pl.col("date").struct.field("uts"),
        )

    def leave_out_non_plays(self, table: FileTable) -> None:
        table.leave_out("the track that was playing", ~table.filled("played_at"))
