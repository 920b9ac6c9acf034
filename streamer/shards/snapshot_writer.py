"""Publishing what every worker needs: the engine's snapshot, without any listener's past."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import takewhile

from msgspec import msgpack
from msgspec.structs import replace

from state.past.marks import Mark
from state.past.shards import Sharding
from state.store.folder import FORMAT
from state.store.manifest import Block
from streamer.shards.fenced_writer import (
    IDLE_SECONDS,
    RECORD_BYTES,
    TRANSACTION_BYTES,
    FencedWriter,
    Record,
    fenced_writer,
)
from streamer.shards.local import Local
from streamer.shards.partition import Partition
from streamer.shards.progress import BLOCKS, PROGRESS, SNAPSHOTS_KEY, Progress, Published, Snapshots

log = logging.getLogger("segue")

_POLL_SECONDS = 0.25
_SHORTEST_SECONDS = 1
# A snapshot's size over one of these is how long the next one waits: as a rule, after a `forget`,
# and from when the log last moved.
_BYTES_A_SECOND, _BYTES_A_SECOND_AFTER_FORGET, _BYTES_AN_IDLE_SECOND = (
    100_000,
    2_000_000,
    10_000_000,
)


def _pieces(blocks: Iterable[Block]) -> Iterator[bytes]:
    """Each has its block's name, which no other block has."""
    for name, block in blocks:
        for start in range(0, len(block) or 1, RECORD_BYTES):
            yield msgpack.encode((name, block[start : start + RECORD_BYTES]))


class SnapshotWriter:
    """The owner of shard 0 runs it. The last snapshot stays whole until the next one is."""

    def __init__(self, local: Local, progress: Progress) -> None:
        self._local, self._shards, self._progress = local, local.shards, progress
        self._topic = local.cluster.settings.window_topic
        self._snapshots = Snapshots()
        # How many forgets the published one is known to hold. The last writer may have owed one.
        self._forgets = -1

    async def run(self) -> None:
        local = self._local
        async with fenced_writer(local.cluster, self._topic) as writer:
            await (latest := Progress(local.cluster)).read()
            self._snapshots = latest.snapshots
            await local.reach_end_of_log()
            while True:
                await self._wait_until_due()
                await self._publish(writer)

    async def _wait_until_due(self) -> None:
        shards, published = self._shards, self._snapshots.published
        if published is None or published.tables != self._local.state.settings:
            return
        seen, moved_at = shards.mark, time.monotonic()
        # Another machine's clock may be ahead.
        taken_at = moved_at - max(0, time.time() - published.taken_at)

        def has_passed(since: float, bytes_a_second: int) -> bool:
            return time.monotonic() - since > max(
                _SHORTEST_SECONDS, published.size / bytes_a_second
            )

        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if shards.mark != seen:
                seen, moved_at = shards.mark, time.monotonic()
            rate = (
                _BYTES_A_SECOND if self._forgets == shards.forgets else _BYTES_A_SECOND_AFTER_FORGET
            )
            is_due = has_passed(taken_at, rate) or has_passed(moved_at, _BYTES_AN_IDLE_SECOND)
            if (is_due and seen != published.mark) or time.monotonic() > taken_at + IDLE_SECONDS:
                return

    async def _publish(self, writer: FencedWriter) -> None:
        local, shards, before = self._local, self._shards, self._snapshots
        start = await Partition(local.cluster, self._topic, BLOCKS).end()
        taken_at, forgets = time.time(), shards.forgets
        mark, stop, size = await self._write_blocks(writer)
        while not all(
            shards.covers(self._progress.mark_of(shards.topic, shard), mark)
            for shard in range(shards.count)
        ):
            await asyncio.sleep(_POLL_SECONDS)
        published = Published(
            mark=mark,
            taken_at=taken_at,
            format=FORMAT,
            tables=local.state.settings,
            sharding=Sharding(shards.count, shards.topic),
            offsets=(start, stop),
            keys=(before.next_key, self._snapshots.next_key),
            size=size,
        )
        # With those of writers that broke off.
        old = range(before.published.keys[0] if before.published else 0, before.next_key)
        await self._commit(writer, [(key.to_bytes(8), None) for key in old], published=published)
        self._forgets = forgets
        log.debug("Published a snapshot of %s bytes", f"{size:,}")

    async def _write_blocks(self, writer: FencedWriter) -> tuple[Mark, int, int]:
        """Gives their mark, the offset after them, and their size."""
        marks: list[Mark] = []
        waiting: list[bytes] = []
        stop = size = 0

        def take(mark: Mark, block: Block) -> None:
            marks[:] = [mark]
            waiting.extend(_pieces([block]))

        with closing(self._local.durable.copy_window(take)) as steps:
            while True:
                await self._local.pacer.run_in_background(
                    takewhile(lambda _: sum(map(len, waiting)) < TRANSACTION_BYTES, steps)
                )
                if not waiting:
                    return marks[0], stop, size
                first = self._snapshots.next_key
                records = [(key.to_bytes(8), it) for key, it in enumerate(waiting, first)]
                stop = await self._commit(writer, records, next_key=first + len(records))
                size += sum(map(len, waiting))
                waiting.clear()

    async def _commit(
        self, writer: FencedWriter, blocks: Sequence[Record], **changes: object
    ) -> int:
        self._snapshots = replace(self._snapshots, **changes)
        return await writer.commit(
            (self._topic, PROGRESS, [(SNAPSHOTS_KEY, msgpack.encode(self._snapshots))]),
            (self._topic, BLOCKS, blocks),
        )
