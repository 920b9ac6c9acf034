"""One shard: reading it from its partition of the listeners topic, and writing it there.

A record is a chapter, under its listener's key and a number that counts up for each listener. So a
`forget` needs only that count to find them all. Each transaction ends with the shard's mark.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import aclosing

from msgspec import msgpack

from state.past.chapter import in_pieces
from state.past.keys import KEY_BYTES
from state.past.marks import Mark
from state.past.shards import Hold, Standing
from state.past.shelf import CHAPTER
from state.steps import Steps
from streamer.shards.fenced_writer import (
    IDLE_SECONDS,
    RECORD_BYTES,
    TRANSACTION_BYTES,
    FencedWriter,
    fenced_writer,
)
from streamer.shards.local import Local
from streamer.shards.partition import Partition, Stretch
from streamer.shards.progress import PROGRESS, mark_key

log = logging.getLogger("segue")

_MARK = b"mark"
_WRITE_SECONDS = 0.5
# While plays arrive and none ages out, only the mark moves.
_MARK_SECONDS = 5


class _Transaction:
    """The records for the first of a shard's letters."""

    def __init__(self, local: Local) -> None:
        self._shards, self._past = local.shards, local.state.past
        self.records: dict[bytes, bytes | None] = {}
        self.counts: dict[bytes, int] = {}
        self.last_letter, self._size = b"", 0
        # What the partition then has, unless letters are left.
        self.mark: Mark | None = None

    def gathering(self, shard: int) -> Steps:
        mark = self._shards.aged
        for place, letter in self._shards.letters(shard):
            if self._size > TRANSACTION_BYTES:
                return
            for key, chapter in letter.items:
                count = self.counts.setdefault(key, self._shards.record_count(key))
                if chapter is None:
                    self.records |= {key + it.to_bytes(4): None for it in range(count)}
                    self.counts[key], self._size = 0, self._size + KEY_BYTES * count
                    chapters = [it for _, it in self._past.shelf.of(CHAPTER, key)]
                else:
                    chapters = list(filter(None, [self._past.surviving(chapter)]))
                self._add(key, chapters)
                yield
            self.last_letter = place
        self.mark = mark

    def _add(self, key: bytes, chapters: list[bytes]) -> None:
        for chapter in chapters:
            for piece in in_pieces(chapter, RECORD_BYTES):
                self.records[key + self.counts[key].to_bytes(4)] = piece
                self.counts[key] += 1
                self._size += len(piece)


class Shard:
    def __init__(self, local: Local, number: int) -> None:
        self._local, self._shards, self.number = local, local.shards, number
        self._partition = Partition(local.cluster, local.cluster.settings.listeners_topic, number)
        self._reading = asyncio.Lock()
        self.is_whole = asyncio.Event()
        if self.standing.hold == Hold.WHOLE:
            self.is_whole.set()

    @property
    def standing(self) -> Standing:
        return self._shards.standings[self.number]

    async def drop_letters(self, written: Mark) -> None:
        """Take note that its owner has written it up to a mark."""
        local, shards = self._local, self._shards
        await local.run(shards.dropping(self.number, lambda _, it: shards.covers(written, it.mark)))
        if self.standing.unshared and shards.covers(written, self.standing.unshared):
            await local.run(shards.setting(self.number, unshared=None))

    async def release(self) -> None:
        async with self._reading:
            self.is_whole.clear()
            await self._local.run(self._shards.releasing(self.number), aged=True)

    async def fill(self) -> None:
        """Make it whole here. It goes on from where an earlier call broke off."""
        local, shards = self._local, self._shards
        async with self._reading:
            if self.standing.hold == Hold.WHOLE:
                return
            if self.standing.hold == Hold.RELEASING:
                await local.run(shards.releasing(self.number), aged=True)
            began = time.monotonic()
            # From now on the log keeps it up. Whatever leaves the outbox is in the partition.
            await local.run(shards.setting(self.number, hold=Hold.FILLING))
            await local.run(local.state.past.adopting(self._unwritten()), aged=True)
            await self._read()
            await local.run(shards.setting(self.number, hold=Hold.WHOLE))
            self.is_whole.set()
            log.debug("Read shard %d in %.2f s", self.number, time.monotonic() - began)

    def _unwritten(self) -> Iterator[bytes]:
        for _, letter in self._shards.letters(self.number):
            yield from filter(None, (chapter for _, chapter in letter.items))

    async def _read(self) -> None:
        """Until it has stopped growing: compaction may put a record's successor past the end."""
        while (end := await self._partition.end()) > self.standing.read_to:
            await self._local.reach_end_of_log()
            async with aclosing(self._partition.read(self.standing.read_to, end)) as stretches:
                async for stretch in stretches:
                    await self._take(stretch)

    async def _take(self, stretch: Stretch) -> None:
        local, written, chapters = self._local, self.standing.written, []
        counts: dict[bytes, int] = {}
        for record in stretch.records:
            if record.key == _MARK:
                written = msgpack.decode(record.value, type=Mark)
            elif record.value is not None:
                key, number = record.key[:KEY_BYTES], int.from_bytes(record.key[KEY_BYTES:])
                counts[key] = max(counts.get(key) or self._shards.record_count(key), number + 1)
                chapters.append(record.value)
        if self.standing.hold != Hold.WHOLE:
            await local.run(local.state.past.adopting(chapters), aged=True)
        await local.run(self._shards.noting(self.number, counts, stretch.stop, written))

    async def own(self) -> None:
        """Take it over, and keep its partition up with the log. It raises if it is fenced."""
        local, shards = self._local, self._shards
        role = f"{self._partition.topic}-{self.number}"
        async with fenced_writer(local.cluster, role) as writer:
            await self.fill()
            await self._read()
            unshared = self.standing.unshared
            if unshared and not shards.covers(self.standing.written, unshared):
                await local.run(shards.sharing(self.number))
            seen, written_at = shards.aged, time.monotonic()
            while True:
                transaction = _Transaction(local)
                await local.run(transaction.gathering(self.number))
                mark, written = transaction.mark, self.standing.written
                mark = mark if mark and shards.covers(mark, written) else written
                rest = IDLE_SECONDS if mark == written else 0 if mark == seen else _MARK_SECONDS
                if transaction.last_letter or time.monotonic() >= written_at + rest:
                    await self._commit(writer, transaction, mark)
                    written_at = time.monotonic()
                if transaction.mark is not None:
                    seen = mark
                    await asyncio.sleep(_WRITE_SECONDS)

    async def _commit(self, writer: FencedWriter, transaction: _Transaction, mark: Mark) -> None:
        local, shards, packed = self._local, self._shards, msgpack.encode(mark)
        announced = mark_key(shards.topic, self.number), packed
        stop = await writer.commit(
            (local.cluster.settings.window_topic, PROGRESS, [announced]),
            (self._partition.topic, self.number, [*transaction.records.items(), (_MARK, packed)]),
        )
        await local.run(shards.noting(self.number, transaction.counts, stop, mark))
        last = transaction.last_letter
        await local.run(shards.dropping(self.number, lambda place, _: place <= last))
