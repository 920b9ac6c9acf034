"""From the paths that the user gave to the plain files in and under them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO

from replay.reading.archives import Unpacker
from replay.reading.errors import UnreadableFile
from replay.reading.files import File, may_hold_data, reading_order
from replay.reading.spill import spooled

Progress = Callable[[int, int], None]


def files_of(
    paths: Sequence[str | PathLike[str]], progress: Progress
) -> Iterator[tuple[Path, Iterator[File]]]:
    """Each path with its plain files. `progress` hears of the bytes on disk: done, and in all."""
    with naming_the_path():
        listings = [(path, _listed(path)) for path in map(Path, paths)]
        done, total = 0, sum(entry.stat().st_size for _, listed in listings for entry in listed)

    def contents(asked: Path, listed: list[Path]) -> Iterator[File]:
        nonlocal done
        for path in listed:
            progress(done, total)
            with _opened(path) as stream:
                file = File(
                    str(path).encode(errors="replace").decode(), stream, path, path != asked
                )
                for plain, share in Unpacker(file).unpack(file):
                    yield plain
                    progress(min(total, done + int(file.size * share)), total)
            done = min(total, done + file.size)

    return ((path, contents(path, listed)) for path, listed in listings)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        with naming_the_path():
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            if not path.is_file():  # a pipe can be read only once
                stream = stack.enter_context(spooled(iter(partial(stream.read, 2**22), b"")))
        yield stream


@contextmanager
def naming_the_path() -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise UnreadableFile(f"cannot read {problem.filename}: {problem.strerror}") from None


def _listed(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (p for p in path.rglob("*") if may_hold_data(p.relative_to(path)) and p.is_file())
    return sorted(files, key=reading_order)
