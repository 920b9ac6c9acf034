"""A file's contents, and which files of a folder or an archive are worth opening."""

from pathlib import Path, PurePath

from msgspec import Struct

_SUFFIXES = {
    *("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".log", ".parquet", ".pq", ".m3u", ".m3u8"),
    *(".json", ".jsonl", ".ndjson", ".listens"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".zstd"),
}


class File(Struct):
    name: str
    data: bytes
    # Where it lies, unless it came out of an archive.
    path: Path | None
    # It was not asked for by name, but found in a folder or an archive.
    found: bool


def may_hold_data(path: PurePath) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) and part != ".." for part in path.parts)
    # Portable players hide their log.
    return path.name == ".scrobbler.log" or (not hidden and path.suffix.lower() in _SUFFIXES)
