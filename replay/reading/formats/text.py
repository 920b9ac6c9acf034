"""Text files, in pieces of whole lines."""

from codecs import BOM_UTF8
from collections.abc import Iterator

import numpy as np

from replay.reading.errors import MalformedFile, UnreadableFile
from replay.reading.files import File

PIECE_BYTES = 32 * 2**20
# It goes before a piece, whose first bytes polars might take for a mark of compression.
GUARD_LINE = b"\n"
_HEAD_BYTES = 2**16
_FREE_CELLS = 20_000_000


def count_of(byte: bytes, data: bytes) -> int:
    """Ten times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


class Text:
    """UTF-8 with no byte-order mark, and a line feed for every line end."""

    def __init__(self, file: File) -> None:
        self._file = file
        self.name, self.path = file.name, file.path
        self.is_one_piece = file.is_small
        self._held = list(self._cut(file.size)) if file.is_small else None
        self.head = b""
        self._size = self._line_ends = 0
        is_blank = True
        for piece in self.pieces():
            try:
                decoded = piece.decode()
            except UnicodeDecodeError as problem:
                line = self._line_ends + piece.count(b"\n", 0, problem.start) + 1
                raise MalformedFile(
                    f"{file.name}:{line} is not UTF-8 text: save the file as UTF-8"
                ) from None
            is_blank = is_blank and (not decoded or decoded.isspace())
            self.head += piece[: _HEAD_BYTES - len(self.head)]
            self._size += len(piece)
            self._line_ends += count_of(b"\n", piece)
        if is_blank:
            raise MalformedFile(f"{file.name} is empty")

    def pieces(self) -> Iterator[bytes]:
        return self._cut(PIECE_BYTES) if self._held is None else iter(self._held)

    def _cut(self, size: int) -> Iterator[bytes]:
        start = len(BOM_UTF8) * self._file.head.startswith(BOM_UTF8)
        unfinished: list[bytes] = []
        while start < self._file.size:
            chunk = self._file.read(start, size)
            start += size
            # A CR at the very end may be half of a CRLF.
            end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r", 0, -1) + 1)
            if start >= self._file.size:
                end = len(chunk)
            if end:
                piece, unfinished = b"".join([*unfinished, chunk[:end]]), []
                yield (
                    piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in piece else piece
                )
            unfinished.append(chunk[end:])

    def whole(self) -> bytes:
        return b"".join(self.pieces())

    def check_density(self, width: int) -> None:
        """Refuse text whose lines are so empty that its table would dwarf it."""
        if self._line_ends * width > _FREE_CELLS + 2 * self._size:
            raise UnreadableFile(f"{self.name} is past the limit of {_FREE_CELLS:,} empty cells")
