"""What the places of a list's files say of their tracks."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import polars as pl

NAME = r"^(?P<artist>.+?)\s+[-–—]\s+(?P<title>.+)$"
_STEM = r"([^/\\]*?)(?:\.\w{1,5})?$"
_TRACK_NUMBER = r"^(?:\d{1,2}-)?(?:0\d|\d{1,3}\s*[.)_-])[\s.)_-]*"
_BARE_NUMBER = r"^(?:\d{1,2}-)?\d\d\s+"
_NUMBERED = r"^(?:(?P<disc>\d{1,2})-)?(?P<number>\d{1,3})[\s.)_-]"
# Artist/Album/01 Title.flac, or Artist/Album/CD1/01 Title.flac
_FOLDERS = (
    r"(?P<artist>[^/\\]+)[/\\](?P<album>[^/\\]+)[/\\]"
    r"(?:(?i:cd|dis[ck]) ?(?P<disc>\d{1,2})[/\\])?[^/\\]+$"
)
_ABSOLUTE = r"^(?:[/\\]|[A-Za-z][\w+.-]*:)"
_FILE_URL = re.compile(r"^file:(?://(?:localhost)?(?=/))?(?:/(?=[A-Za-z]:))?", re.IGNORECASE)


def path_of(location: str) -> str:
    """A file's URL as a path. Any other location stays as it is.

    >>> path_of("file:///m/A%20B.mp3"), path_of("file://localhost/C:/a.mp3"), path_of("5%25.mp3")
    ('/m/A B.mp3', 'C:/a.mp3', '5%25.mp3')
    """
    return unquote(_FILE_URL.sub("", location)) if _FILE_URL.match(location) else location


def text_of(path: Path) -> str:
    """An absolute path, without any "..", so that one file has one location."""
    return os.path.normpath(path.absolute()).encode(errors="replace").decode()


def from_anywhere(list_file: Path | None) -> pl.Expr:
    """A list's `location`, as another list may give it wherever that is saved."""
    location = pl.col("location")
    relative = location.str.replace_all("\\", "/", literal=True)
    if list_file is not None:
        relative = f"{text_of(list_file.parent)}/" + relative
    return pl.when(location.str.contains(_ABSOLUTE)).then(location).otherwise(relative)


def with_names_in_paths(entries: pl.DataFrame) -> pl.DataFrame:
    """Add each `location`'s `stem`, and the structs `filed`, `numbered` and `shelved`."""
    location, stem = pl.col("location"), pl.col("stem")
    entries = entries.with_columns(
        stem=location.str.extract(_STEM),
        folder=location.str.replace(r"[^/\\]*$", ""),
        shelved=pl.when(~location.str.contains("://")).then(location).str.extract_groups(_FOLDERS),
    )
    # "10 Title" has a number beside "09 Title", while "99 Balloons" alone is a title.
    is_padded = stem.str.contains(r"^(?:\d{1,2}-)?0\d\s")
    mostly = is_padded.any() & (stem.str.contains(_NUMBERED).mean() > 0.5)
    is_bare = stem.str.contains(_BARE_NUMBER) & ~stem.str.contains(_TRACK_NUMBER)
    return entries.with_columns(
        numbered=stem.str.extract_groups(_NUMBERED),
        stem=pl.when(is_bare & (is_padded.any().over("folder") | mostly))
        .then(stem.str.replace(_BARE_NUMBER, ""))
        .otherwise(stem.str.replace(_TRACK_NUMBER, "")),
    ).with_columns(filed=stem.str.extract_groups(NAME))


def completed(entries: pl.DataFrame, is_library: bool) -> pl.DataFrame:
    """Fill in what entries `with_names_in_paths` lack."""
    filed, numbered, shelved = (pl.col(it).struct.field for it in ("filed", "numbered", "shelved"))
    artist = pl.coalesce("artist", filed("artist"), shelved("artist"))
    # Other folders, such as Music/Favourites, are no albums.
    is_album = artist.str.to_lowercase() == shelved("artist").str.to_lowercase()
    on_album = pl.when(is_album & numbered("number").is_not_null() & is_library).then
    guesses = {
        "artist": artist,
        "title": pl.coalesce(filed("title"), "stem"),
        "album": on_album(shelved("album")),
        "disc": on_album(pl.coalesce(numbered("disc"), shelved("disc"))),
        "number": on_album(numbered("number")),
    }
    return entries.with_columns(
        **{it: pl.coalesce(it, guess) if it in entries else guess for it, guess in guesses.items()}
    ).drop("stem", "folder", "filed", "numbered", "shelved")
