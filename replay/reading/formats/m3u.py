"""M3U lists: a library, or one playlist."""

from collections.abc import Iterator
from pathlib import PurePath

import polars as pl

from replay.reading.context import ImportContext
from replay.reading.formats.text import Text
from replay.reading.table import LINE, FileTable

_LABEL = r'^#EXTINF:\s*(?P<seconds>-?[\d.]+)?(?:[^,"]|"[^"]*")*,(?P<label>.*)'
_STEM = r"([^/\\]*?)(?:\.\w{1,5})?$"
_TRACK_NUMBER = r"^(?:\d{1,2}-)?(?:0\d|\d{1,3}\s*[.)_-])[\s.)_-]*"
_NAME = r"^(?P<artist>.+?)\s+[-–—]\s+(?P<title>.+)$"
_NUMBERED = r"^(?:(?P<disc>\d{1,2})-)?(?P<number>\d{1,3})[\s.)_-]"
_FOLDERS = (
    r"(?P<artist>[^/\\]+)[/\\](?P<album>[^/\\]+)[/\\]"
    r"(?:(?i:cd|dis[ck]) ?(?P<disc>\d{1,2})[/\\])?[^/\\]+$"
)
_ABSOLUTE = r"^(?:[/\\]|[A-Za-z][\w+.-]*:)"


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
    whole_stem = location.str.extract(_STEM)
    stem = whole_stem.str.replace(_TRACK_NUMBER, "")
    label = pl.col("label").str.strip_chars().replace("", None)
    entries = entries.with_columns(
        labelled=label.str.extract_groups(_NAME),
        filed=stem.str.extract_groups(_NAME),
        numbered=whole_stem.str.extract_groups(_NUMBERED),
        # Artist/Album/01 Title.flac, or Artist/Album/CD1/01 Title.flac
        shelved=pl.when(~location.str.contains("://")).then(location).str.extract_groups(_FOLDERS),
    )
    labelled, filed, numbered, shelved = (
        pl.col(it).struct.field for it in ("labelled", "filed", "numbered", "shelved")
    )
    artist = pl.coalesce(labelled("artist"), filed("artist"), shelved("artist"))
    # Other folders, such as Music/Favourites, are no albums.
    is_album = artist.str.to_lowercase() == shelved("artist").str.to_lowercase()
    on_album = pl.when(is_album & numbered("number").is_not_null() & context.options.library).then
    seconds = pl.col("seconds").cast(pl.Float64, strict=False)
    if file.path is not None:
        # The list that comes back may be saved anywhere.
        folder = str(file.path.absolute().parent).encode(errors="replace").decode()
        relative = ~location.str.contains(_ABSOLUTE)
        location = pl.when(relative).then(pl.lit(f"{folder}/") + location).otherwise(location)
    rows = entries.select(
        LINE,
        artist=artist,
        title=pl.coalesce(labelled("title"), label, filed("title"), stem),
        album=on_album(shelved("album")),
        disc=on_album(pl.coalesce(numbered("disc"), shelved("disc"))),
        number=on_album(numbered("number")),
        duration_ms=pl.when(seconds > 0).then(seconds * 1000),
        location=location,
        playlist=pl.lit(PurePath(file.name).stem),
    )
    yield FileTable(file.name, rows, context)
