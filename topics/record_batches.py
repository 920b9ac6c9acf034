"""Reading the records of one batch, whatever a producer got the broker to accept.

aiokafka's compiled parser reads the usual batch. It fails on a header key that is not UTF-8,
misreads some attributes, and expands a batch whole, so the rest are read here field by field.
"""

import struct
from collections.abc import Generator, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.memory_records import MemoryRecords

from topics import limits
from topics.decompression import EXPANDERS

NO_TIMESTAMP = -1
DAMAGED = "the batch fails its checksum"
_HEADER_BYTES = 61
_CODEC_AT, _CODEC_BITS = 22, 0x07
_COUNT = struct.Struct(">57xi")
_MOST_EXPANDED_BYTES = 8 * 2**20
_MOST_RECORDS = 100_000
_offset_of = attrgetter("offset")


class ParsedRecord(NamedTuple):
    """Stands in for aiokafka's. One with a `fault` could not be read, and has no value."""

    offset: int
    timestamp: int = NO_TIMESTAMP
    key: bytes | None = None
    value: bytes | None = None
    fault: str | None = None


# Some records, perhaps none, and how many bytes were read for them.
Run = tuple[list[Any], int]


def is_whole(batch: Any, data: bytes) -> bool:
    """Whether a batch has all that it was written with. Compaction leaves the offsets."""
    return _COUNT.unpack_from(data)[0] == batch.last_offset_delta + 1


def runs_of(batch: Any, data: bytes) -> Iterator[Run]:
    """A batch's records, given its bytes and aiokafka's view of them."""
    if run := _usual_run(batch, data):
        yield run
    else:
        yield from _careful_runs(batch, data)


def old_format_runs(offset: int, data: bytes) -> Iterator[Run]:
    """The formats of Kafka before 0.11, which a topic could ask for until 4.0."""
    batch, records = MemoryRecords(data).next_batch(), [ParsedRecord(offset, fault=DAMAGED)]
    if batch.validate_crc():
        try:
            records = [
                ParsedRecord(r.offset, r.timestamp or NO_TIMESTAMP, r.key, r.value) for r in batch
            ]
        except Exception as problem:
            records = [_unreadable(offset, problem)]
    yield records, len(data)


def _usual_run(batch: Any, data: bytes) -> Run | None:
    with suppress(Exception):
        size = len(data)
        if codec := batch.compression_type:
            plain = bytearray(data[:_HEADER_BYTES])
            plain[_CODEC_AT] &= ~_CODEC_BITS
            for piece in EXPANDERS[codec](data[_HEADER_BYTES:]):
                plain += piece
                if (size := len(plain)) > _MOST_EXPANDED_BYTES:
                    return None
            batch = DefaultRecordBatch(plain)
        if batch.last_offset_delta < _MOST_RECORDS:
            records = list(batch)
            # A broker does not check the offsets within a batch that is not compressed.
            if list(map(_offset_of, records)) == list(range(batch.base_offset, batch.next_offset)):
                return records, size
    return None


def _careful_runs(batch: Any, data: bytes) -> Iterator[Run]:
    offset, whole = batch.base_offset - 1, is_whole(batch, data)
    try:
        stream = _Stream(EXPANDERS[batch.compression_type](data[_HEADER_BYTES:]))
        for _ in range(_COUNT.unpack_from(data)[0]):
            size = stream.number()
            end = stream.position + size
            stream.read(1)
            timestamp = batch.first_timestamp + stream.number(bits=64)
            stated = batch.base_offset + stream.number()
            key, _ = yield from stream.field()
            value, value_size = yield from stream.field()
            # The rest is headers, for which Segue has no use.
            yield from stream.skip(end - stream.position)
            offset = min(offset + 1 if whole else max(stated, offset + 1), batch.next_offset - 1)
            if batch.timestamp_type:
                timestamp = batch.max_timestamp
            fault = None
            if value_size > limits.MESSAGE_BYTES:
                fault = f"{value_size:,} bytes is over the limit of {limits.MESSAGE_BYTES:,}"
            yield [ParsedRecord(offset, timestamp, key, value, fault)], size
    except MemoryError:
        # Another worker might have read it.
        raise
    except Exception as problem:
        yield [_unreadable(min(offset + 1, batch.next_offset - 1), problem)], 0


def _unreadable(offset: int, problem: Exception) -> ParsedRecord:
    return ParsedRecord(offset, fault=f"the batch cannot be read from here on: {problem!r}")


class _Stream:
    """Holds no more of the pieces than the field that is being read."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._held = bytearray()
        self.position = 0

    def read(self, size: int) -> bytes:
        while len(self._held) < size and (piece := next(self._pieces, None)) is not None:
            self._held += piece
        if len(data := bytes(self._held[:size])) != size:
            raise EOFError("a record is cut short")
        del self._held[:size]
        self.position += size
        return data

    def number(self, bits: int = 32) -> int:
        zigzag = 0
        for shift in range(0, bits, 7):
            [byte] = self.read(1)
            zigzag |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        zigzag %= 1 << bits
        return (zigzag >> 1) ^ -(zigzag & 1)

    def field(self) -> Generator[Run, None, tuple[bytes | None, int]]:
        """A key or a value, unless it is null or too large, and its size."""
        if (size := self.number()) > limits.MESSAGE_BYTES:
            yield from self.skip(size)
        return self.read(size) if 0 <= size <= limits.MESSAGE_BYTES else None, size

    def skip(self, size: int) -> Iterator[Run]:
        """Its empty runs let the reader give way to other work."""
        while size > limits.MESSAGE_BYTES:
            size -= len(self.read(limits.MESSAGE_BYTES))
            yield [], limits.MESSAGE_BYTES
        self.read(size)
