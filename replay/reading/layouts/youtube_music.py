"""`watch-history.json` of Google Takeout, in which YouTube's videos stand among the songs."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import polars as pl

from replay.reading.errors import UnreadableFile
from replay.reading.table import FileSample, FileTable, Layout

_SERVICE = "YouTube Music"


class YouTubeMusic(Layout):
    source = "youtube-music"
    personal = is_read_whole = True
    own_names: Mapping[str, str] = {"service": "header", "url": "titleurl"}
    nested: Mapping[str, Any] = {"subtitles": pl.List(pl.Struct({"name": pl.String}))}

    def is_mine(self, sample: FileSample) -> bool:
        return sample.columns >= {"header", "title", "titleurl", "time"}

    def flatten(self, records: pl.DataFrame) -> pl.DataFrame:
        channel = pl.col("subtitles").list.first().struct.field("name")
        return records.with_columns(artist_name=channel.str.strip_suffix(" - Topic"))

    def adapt(self, table: FileTable) -> None:
        if table.rows.is_empty():
            return
        before, after = _wording(table)
        service = table.text("service").str.replace_all(r"\s", " ")
        table.leave_out(f"not from {_SERVICE}", service.ne_missing(_SERVICE))
        table.leave_out("a video that is gone", ~table.filled("artist"))
        title = table.text("title").str.strip_prefix(before).str.strip_suffix(after)
        # A video's title may repeat its channel's name.
        table.set(title=title.str.strip_prefix(table.text("artist") + " - "))


def _wording(table: FileTable) -> tuple[str, str]:
    """What the account's language puts around each title, as "Watched " does."""
    rows = table.rows.filter(table.text("url").str.contains("watch?v=", literal=True))
    # The title of a video that is gone is its address, so there the wording shows plainly.
    for title, url in rows.select("title", "url").drop_nulls().iter_rows():
        if url in title:
            before, _, after = title.partition(url)
            return before, after
    titles = rows["title"].drop_nulls().unique().to_list()
    if all(it.startswith("Watched ") for it in titles):
        return "Watched ", ""
    if len(titles) < 2:
        raise UnreadableFile(
            f"{table.name}: one title, {titles[0]!r}, cannot be told from the words around it"
        )
    words = [it.split(" ") for it in titles]
    first, last = _shared(words), _shared([it[::-1] for it in words])[::-1]
    return " ".join([*first, ""]), " ".join(["", *last])


def _shared(titles: list[list[str]]) -> list[str]:
    """The words that all start with."""
    return [it[0] for it in takewhile(lambda it: len(set(it)) == 1, zip(*titles, strict=False))]
