"""Expanding a batch of records piece by piece, as a small batch can hold gigabytes.

aiokafka's codecs expand it whole, and raise on bytes after a gzip or lz4 stream. A broker ignores
what follows a batch's last record, so nothing here looks further than it is asked.
"""

import gzip
import io
from collections.abc import Callable, Iterator
from compression import zstd

import cramjam

_PIECE_BYTES = 2**18
_SNAPPY_STREAM, _SNAPPY_HEADER_BYTES = b"\x82SNAPPY\0", 16
_LZ4_HAS_SIZE, _LZ4_HAS_BLOCK_CHECKSUMS, _LZ4_STORED = 0x08, 0x10, 2**31


def _pieces(file: io.BufferedIOBase) -> Iterator[bytes]:
    while piece := file.read1(_PIECE_BYTES):
        yield piece


def _snappy(data: bytes) -> Iterator[bytes]:
    if not data.startswith(_SNAPPY_STREAM):
        # One block, which cannot be over 22 times its size.
        yield bytes(cramjam.snappy.decompress_raw(data))
        return
    at = 0
    while at < len(data):
        if data.startswith(_SNAPPY_STREAM, at):
            at += _SNAPPY_HEADER_BYTES
        else:
            start = at + 4
            at = start + int.from_bytes(data[at:start])
            yield bytes(cramjam.snappy.decompress_raw(data[start:at]))


def _lz4(data: bytes) -> Iterator[bytes]:
    """Kafka takes one frame of independent blocks."""
    flags, largest_block = data[4], 256 << 2 * (data[5] >> 4 & 7)
    at = 15 if flags & _LZ4_HAS_SIZE else 7
    while size := int.from_bytes(data[at : at + 4], "little"):
        block = data[at + 4 : at + 4 + size % _LZ4_STORED]
        at += 4 + len(block) + (4 if flags & _LZ4_HAS_BLOCK_CHECKSUMS else 0)
        if size < _LZ4_STORED:
            room = min(largest_block, 255 * size)
            block = bytes(cramjam.lz4.decompress_block(block, output_len=room))
        yield block


# By Kafka's number for the codec.
EXPANDERS: dict[int, Callable[[bytes], Iterator[bytes]]] = {
    0: lambda data: iter([data]),
    1: lambda data: _pieces(gzip.GzipFile(fileobj=io.BytesIO(data))),
    2: _snappy,
    3: _lz4,
    4: lambda data: _pieces(zstd.ZstdFile(io.BytesIO(data))),
}
