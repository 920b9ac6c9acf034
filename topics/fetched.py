"""The committed records that one fetch brought from one partition.

aiokafka leaves out aborted records only inside its consumer, which `log_reader` cannot use. Nor
does that tell a compacted log, which has lost plays, from the offsets that transactions take.
"""

import struct
from collections.abc import Iterator
from itertools import chain
from typing import Any

from aiokafka.record.default_records import DefaultRecordBatch

from topics.record_batches import DAMAGED, ParsedRecord, Run, is_whole, old_format_runs, runs_of

# An offset, the size of what follows that size, and the version of the format.
_FRAME = struct.Struct(">qi4xb")
_BEFORE_SIZE = 12
_SLICE_BYTES = 4 * 2**20


class Fetched:
    """Records are parsed as they are taken. Each has `offset`, `timestamp`, `key` and `value`.

    `aborted` has the producer and first offset of each aborted transaction. A marker ends it.
    """

    def __init__(
        self, partition: int, data: bytes, aborted: list[tuple[int, int]], first: int
    ) -> None:
        self.partition = partition
        # After what has been taken, and after it all. Markers and aborted records take offsets.
        self.position = self.end = first
        # Whether a producer set any record's time, and whether any offset is missing.
        self.producer_timed = self.compacted = False
        # By `time.monotonic`, when the partition was last known to end before these records.
        self.absent_at = -float("inf")
        self._runs = chain.from_iterable(list(self._committed(data, aborted)))
        self._parsed: list[Any] = []

    def take(self, count: int) -> list[Any]:
        """Up to this many records. Where they are large it gives fewer, or none yet."""
        parsed, weight = self._parsed, 0
        while len(parsed) <= count and weight < _SLICE_BYTES:
            if (run := next(self._runs, None)) is None:
                self.position, self._parsed = self.end, []
                return parsed
            records, size = run
            if records and records[0].offset < self.position:
                # A fetch starts with the whole batch that holds its offset.
                records = [record for record in records if record.offset >= self.position]
            parsed += records
            weight += size
        taken = parsed[:count]
        del parsed[:count]
        if taken:
            self.position = taken[-1].offset + 1
        return taken

    def _committed(self, data: bytes, aborted: list[tuple[int, int]]) -> Iterator[Iterator[Run]]:
        not_begun = sorted(aborted, key=lambda transaction: -transaction[1])
        aborting: set[int] = set()
        at = 0
        while at + _FRAME.size <= len(data):
            offset, size, version = _FRAME.unpack_from(data, at)
            start, at = at, at + _BEFORE_SIZE + size
            if size <= 0 or at > len(data):
                # The broker cuts the last batch off at the size that was asked for.
                return
            raw = data[start:at]
            if version < 2:
                self.end, self.producer_timed = offset + 1, True
                yield old_format_runs(offset, raw)
                continue
            batch = DefaultRecordBatch(raw)
            if not batch.validate_crc():
                # Not even its length in offsets can be trusted.
                self.end = max(self.end, offset) + 1
                yield iter([([ParsedRecord(self.end - 1, fault=DAMAGED)], 0)])
                continue
            self.compacted |= offset > self.end or not is_whole(batch, raw)
            self.end = batch.next_offset
            while not_begun and not_begun[-1][1] <= offset:
                aborting.add(not_begun.pop()[0])
            if batch.is_control_batch:
                aborting.discard(batch.producer_id)
            elif not (batch.is_transactional and batch.producer_id in aborting):
                self.producer_timed |= not batch.timestamp_type
                yield runs_of(batch, raw)
