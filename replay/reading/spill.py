"""Room on disk for what would fill memory. Its files have no name, so none outlives a kill."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile, TemporaryFile, gettempdir
from typing import IO, NamedTuple

from replay.reading.errors import UnreadableFile

# A file of up to this size is simply held in memory.
SMALL_BYTES = 128 * 2**20


class Extent(NamedTuple):
    start: int
    size: int


class Spill:
    """Blocks of bytes in one file, which is made for the first of them."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def write(self, block: bytes) -> Extent:
        with _naming_the_folder():
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            extent = Extent(self._file.seek(0, 2), self._file.write(block))
            self._file.flush()
        return extent

    def read(self, extent: Extent) -> bytes:
        assert self._file is not None
        self._file.seek(extent.start)
        return self._file.read(extent.size)

    def close(self) -> None:
        if self._file is not None:
            with _naming_the_folder():
                self._file.close()


@contextmanager
def spooled(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """A copy that can be read more than once, and is in memory while it is small."""
    with SpooledTemporaryFile(SMALL_BYTES, buffering=0) as copy:
        for chunk in chunks:
            with _naming_the_folder():
                # A disk that fills up takes part of a chunk, and only then fails.
                while chunk:
                    chunk = chunk[copy.write(chunk) :]
        yield copy


@contextmanager
def _naming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise UnreadableFile(
            f"cannot write a temporary file in {gettempdir()}: {problem.strerror}."
            " Set TMPDIR to a folder with room"
        ) from None
