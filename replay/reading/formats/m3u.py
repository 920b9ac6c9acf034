"""M3U lists: a library, or one playlist."""

from collections.abc import Iterator
from pathlib import PurePath

import polars as pl

from replay.reading.context import ImportContext
from replay.reading.formats import locations
from replay.reading.formats.text import Text
from replay.reading.table import LINE, FileTable

_LABEL = r'^#EXTINF:\s*(?P<seconds>-?[\d.]+)?(?:[^,"]|"[^"]*")*,(?P<label>.*)'
_TITLE_FIRST = r"^(?P<title>.+)\s+[-–—]\s+(?P<artist>.+?)$"


def is_mine(file: Text) -> bool:
    return file.name.lower().endswith((".m3u", ".m3u8")) or file.head.startswith(b"#EXTM3U")


def read(file: Text, context: ImportContext) -> Iterator[FileTable]:
    file.check_density(width=8)
    text, location = pl.col("text"), pl.col("location")
    lines = pl.read_lines(file.whole(), name="text", row_index_name=LINE, row_index_offset=1)
    entries = (
        lines.with_columns(text.str.strip_chars())
        .filter(text != "", text.str.starts_with("#EXTINF:") | ~text.str.starts_with("#"))
        .select(LINE, location=text, info=text.shift().str.extract_groups(_LABEL))
        .filter(~location.str.starts_with("#"))
        .unnest("info")
    )
    paths = pl.Series(list(map(locations.path_of, entries["location"])), dtype=pl.String)
    label = pl.col("label").str.strip_chars().replace("", None)
    entries = locations.with_names_in_paths(entries.with_columns(label, location=paths))
    # Apple Music writes "Title - Artist".
    is_title_first = _agreement(entries, _TITLE_FIRST) > _agreement(entries, locations.NAME)
    labelled = label.str.extract_groups(_TITLE_FIRST if is_title_first else locations.NAME).struct
    seconds = pl.col("seconds").cast(pl.Float64, strict=False)
    entries = entries.with_columns(
        artist=labelled.field("artist"),
        title=pl.coalesce(labelled.field("title"), label),
        duration_ms=pl.when(seconds > 0).then(seconds * 1000),
        location=locations.from_anywhere(file.path),
        playlist=pl.lit(PurePath(file.name).stem),
    )
    rows = locations.completed(entries.drop("label", "seconds"), context.options.library)
    yield FileTable(file.name, rows, context)


def _agreement(entries: pl.DataFrame, pattern: str) -> int:
    """How often the paths have the artist and the title that a pattern finds in the labels."""
    named = pl.col("label").str.to_lowercase().str.extract_groups(pattern).struct.field
    folder = pl.col("shelved").struct.field("artist").str.to_lowercase()
    matches = named("artist") == folder, named("title") == pl.col("stem").str.to_lowercase()
    return entries.select(pl.sum_horizontal(matches).sum()).item()
