"""Exports: messages as JSON Lines that `read_history` reads back."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import msgspec

from state.store.disk import whole_file
from topics.errors import SegueError
from topics.messages import Message

_MESSAGES_A_BLOCK = 2000


def json_lines(messages: Iterable[Message]) -> Iterator[bytes]:
    """Messages as JSON Lines, in blocks of whole lines."""
    encode, remaining = msgspec.json.Encoder().encode_lines, iter(messages)
    while block := list(islice(remaining, _MESSAGES_A_BLOCK)):
        yield encode(block)


def write_export(path: Path, blocks: Iterable[bytes], replace: bool = True) -> int:
    """Write JSON Lines, gzipped if the name ends in `.gz`, and return how many.

    The file appears whole or not at all, and only its owner may read it.
    """
    lines, packed = 0, path.suffix.lower() == ".gz"
    try:
        with (
            whole_file(path, replace=replace) as file,
            gzip.open(file, "wb", compresslevel=3) if packed else nullcontext(file) as out,
        ):
            for block in blocks:
                out.write(block)
                lines += block.count(b"\n")
    except OSError as problem:
        raise SegueError(f"cannot write {path}: {problem.strerror or problem}") from None
    return lines
