"""A folder of audio files, as a library."""

from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import polars as pl
from tinytag import TinyTag, TinyTagException

from replay.reading.context import ImportContext
from replay.reading.files import is_hidden
from replay.reading.folders import Progress, naming_the_path
from replay.reading.formats import locations
from replay.reading.table import LINE, FileTable
from state.facts.names import MBID

# Those of audiobooks, ring tones and films are left out.
_SUFFIXES = (".mp3", ".flac", ".ogg", ".oga", ".opus", ".m4a", ".wav", ".wma", ".aiff", ".aif")
# Their tags are not read, so their paths must do.
_UNTAGGED = (".ape", ".wv", ".dsf", ".mpc", ".aac")
_FIELDS = ("artist", "title", "album", "disc", "number", "released", "tags", "uri", "duration_ms")
# As Vorbis comments, MP4, ASF and ID3 name a recording's MBID.
_MBID_KEYS = ("musicbrainz_trackid", "musicbrainz track id", "musicbrainz/track id", "ufid")
_FILES_AT_ONCE = 20_000


def audio_files(folder: Path) -> list[Path]:
    """A folder that cannot be listed is an error, or its files would seem to be gone."""
    files, seen = [], set()

    def fail(problem: OSError) -> None:
        raise problem

    with naming_the_path():
        for parent, folders, names in folder.walk(on_error=fail, follow_symlinks=True):
            seen.add(parent.resolve())
            folders[:] = [
                it
                for it in sorted(folders)
                if not is_hidden(Path(it)) and it != "lost+found"
                if (parent / it).resolve() not in seen
            ]
            files += [
                parent / it
                for it in sorted(names)
                if it.lower().endswith(_SUFFIXES + _UNTAGGED) and not it.startswith(".")
            ]
    return files


def read(
    folder: Path, files: list[Path], context: ImportContext, progress: Progress
) -> Iterator[FileTable]:
    done = 0
    for some in batched(files, _FILES_AT_ONCE, strict=False):
        rows = []
        for file in some:
            progress(done := done + 1, len(files))
            location = locations.text_of(file)
            if location.count("?") > str(file.absolute()).count("?"):
                context.report.leave_out("the file's name is not UTF-8", 1, [location])
                continue
            try:
                tags = _tags_of(file) if file.suffix.lower() in _SUFFIXES else ()
            except TinyTagException, OSError:
                context.report.note(f"{location}: its tags cannot be read, so its path names it")
                tags = ()
            rows.append({"location": location, **dict(zip(_FIELDS, tags, strict=False))})
        entries = pl.DataFrame(rows, dict.fromkeys(("location", *_FIELDS), pl.String))
        entries = locations.completed(locations.with_names_in_paths(entries), is_library=True)
        yield FileTable(str(folder), entries.with_row_index(LINE, 1), context, by_line=False)


def _tags_of(file: Path) -> Iterator[str | None]:
    tag = TinyTag.get(file)
    genres = ";".join([tag.genre or "", *tag.other.get("genre", ())])
    mbids = (MBID.search(text) for key in _MBID_KEYS for text in tag.other.get(key, ()))
    mbid = next((found[0] for found in mbids if found), None)
    artist, length = tag.artist or tag.albumartist, round(1000 * (tag.duration or 0))
    values = artist, tag.title, tag.album, tag.disc, tag.track, tag.year, genres, mbid, length
    return (str(it).strip() or None if it else None for it in values)
