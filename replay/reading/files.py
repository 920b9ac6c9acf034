"""A file's contents, and which files of a folder or an archive are worth opening."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path, PurePath
from typing import IO

from replay.reading import spill
from replay.reading.errors import UnreadableFile

_HEAD_BYTES = 512
# In ListenBrainz's export, it says whose the other files are.
OWNER_FILE = "user.json"

_SUFFIXES = {
    *("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".log", ".parquet", ".pq", ".m3u", ".m3u8"),
    *(".json", ".jsonl", ".ndjson", ".listens", ".xml", ".xspf"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".zstd"),
}


class File:
    def __init__(self, name: str, stream: IO[bytes], path: Path | None, found: bool) -> None:
        self.name = name
        self.stream = stream
        # Where it lies, unless it came out of an archive.
        self.path = path
        # It was not asked for by name, but found in a folder or an archive.
        self.found = found
        self.size = stream.seek(0, 2)
        self.is_small = self.size <= spill.SMALL_BYTES
        self.head = self.read(0, _HEAD_BYTES)

    def read(self, start: int, size: int) -> bytes:
        try:
            self.stream.seek(start)
            return self.stream.read(min(size, self.size - start))
        except OSError as problem:
            raise UnreadableFile(f"cannot read {self.name}: {problem.strerror}") from None

    def copy(self) -> File:
        """In memory, to outlast the stream."""
        return File(self.name, BytesIO(self.read(0, self.size)), self.path, self.found)


def marking_last[T](pieces: Iterable[T]) -> Iterator[tuple[T, bool]]:
    """Each piece, and whether it is the last."""
    held: list[T] = []
    for piece in pieces:
        if held:
            yield held.pop(), False
        held.append(piece)
    if held:
        yield held.pop(), True


def is_hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "__MACOSX")) and part != ".." for part in path.parts)


def reading_order(path: PurePath) -> tuple[bool, PurePath]:
    return path.name != OWNER_FILE, path


def may_hold_data(path: PurePath) -> bool:
    # Portable players hide their log.
    return path.name == ".scrobbler.log" or (
        not is_hidden(path) and path.suffix.lower() in _SUFFIXES
    )
