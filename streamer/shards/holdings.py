"""The shards whose listeners a worker holds, as its assignment changes."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext

from state.past.shards import Hold
from streamer.kafka.shard_topics import listeners_topic_id
from streamer.shards.local import Local, keep_trying
from streamer.shards.progress import Progress
from streamer.shards.shard import Shard
from streamer.shards.snapshot_writer import SnapshotWriter
from streamer.worker.lifetime import Lifetime
from topics.client_errors import Unavailable
from topics.connections import kafka_errors_explained
from topics.positions import Offsets

# A shard that comes back within this time has not been released.
_GRACE_SECONDS = 5
_POLL_SECONDS = 0.5
_CHECK_SECONDS = 2
# More than this of written letters is worth taking out of the files of an idle worker.
_LITTER_BYTES = 1 << 18


class Holdings:
    def __init__(self, local: Local, lifetime: Lifetime) -> None:
        self._local, self._store, self._lifetime = local, local.shards, lifetime
        self._shards = [Shard(local, number) for number in range(local.shards.count)]
        self._progress = Progress(local.cluster)
        self._assigned: frozenset[int] = frozenset()
        self._reassigned = asyncio.Event()
        # By `time.monotonic`. Until the first assignment, a worker keeps what its folder held.
        self._kept_until = [math.inf] * local.shards.count
        self._users: Counter[int] = Counter()

    @property
    def held(self) -> frozenset[int]:
        """Those that are read and current. A shard that was lost stays for a few seconds."""
        return self._store.whole

    @property
    def restoring(self) -> frozenset[int]:
        return self._assigned - self.held

    def assign(self, shards: frozenset[int]) -> None:
        """Call it with each whole new assignment, and not for the pause of a rebalance."""
        self._assigned, end = shards, time.monotonic() + _GRACE_SECONDS
        self._kept_until = [
            math.inf if shard in shards else min(until, end)
            for shard, until in enumerate(self._kept_until)
        ]
        self._reassigned.set()

    async def wait_for(self, shard: int, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self._shards[shard].is_whole.wait()
        except TimeoutError:
            raise Unavailable(
                f"after {seconds:g} s this worker is still reading the listener's shard: try again"
            ) from None

    def why_not_ready(self) -> str | None:
        return f"reading {len(self.restoring)} shards" if self.restoring else None

    def gauges(self) -> dict[str, float]:
        gauges: dict[str, float] = {
            "shards_held": len(self.held),
            "shards_restoring": len(self.restoring),
        }
        if published := self._progress.snapshots.published:
            is_current = self._store.covers(published.mark, self._store.mark)
            gauges["snapshot_age_seconds"] = 0 if is_current else time.time() - published.taken_at
        return gauges

    def snapshot_offsets(self) -> Offsets:
        published = self._progress.snapshots.published
        return published.mark.position.offsets if published else {}

    @asynccontextmanager
    async def borrowed(self, shard: int) -> AsyncIterator[None]:
        """Hold a shard for the length of a block, whoever owns it."""
        with self._using(shard):
            with kafka_errors_explained(self._local.cluster.broker):
                await self._check_topics()
                await self._shards[shard].fill()
            yield

    @contextmanager
    def _using(self, shard: int) -> Iterator[None]:
        self._users[shard] += 1
        try:
            yield
        finally:
            self._users[shard] -= 1

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with (
            self._task("Reading the shards' marks", self._progress.follow),
            self._task("Checking the topics", self._keep_checking),
            self._lifetime.task(self._follow_assignments()),
            self._lifetime.task(self._keep_shedding()),
        ):
            yield

    def _task(self, what: str, work: Callable[[], Awaitable[None]]) -> AbstractAsyncContextManager:
        return self._lifetime.task(keep_trying(self._local.cluster, what, work))

    async def _check_topics(self) -> None:
        identity = await listeners_topic_id(self._local.cluster, self._store.topic)
        if not self._store.topic:
            await self._local.run(self._store.naming_topic(identity))

    async def _keep_checking(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if self._assigned:
                await self._check_topics()

    async def _follow_assignments(self) -> None:
        owning: dict[int, asyncio.Task] = {}
        try:
            while True:
                await self._reassigned.wait()
                self._reassigned.clear()
                await _ended([owning.pop(shard) for shard in owning.keys() - self._assigned])
                await keep_trying(self._local.cluster, "Checking the topics", self._check_topics)
                for shard in self._assigned - owning.keys():
                    owning[shard] = self._lifetime.start(self._own(shard))
        finally:
            await _ended(list(owning.values()))

    async def _own(self, shard: int) -> None:
        local = self._local
        publishing = SnapshotWriter(local, self._progress).run
        with self._using(shard):
            async with self._task("The snapshot", publishing) if shard == 0 else nullcontext():
                await keep_trying(local.cluster, f"Shard {shard}", self._shards[shard].own)

    async def _keep_shedding(self) -> None:
        """Drop the letters that have been written, and the shards that are another's."""
        local, store = self._local, self._store
        seen, purged, has_released = store.mark, 0, False
        # Until then it writes nothing, so a worker that is turned away leaves its folder as it was.
        await local.caught_up.wait()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for shard in self._shards:
                await shard.drop_letters(self._progress.mark_of(store.topic, shard.number))
                if self._may_release(shard):
                    await shard.release()
                    has_released = True
            is_littered = seen == store.mark and store.dropped_bytes > purged + _LITTER_BYTES
            if has_released or is_littered:
                purged, has_released = store.dropped_bytes, False
                await local.pacer.run_in_background(local.durable.purge())
            seen = store.mark

    def _may_release(self, shard: Shard) -> bool:
        standing, number = shard.standing, shard.number
        is_wanted = self._users[number] or time.monotonic() < self._kept_until[number]
        return standing.hold != Hold.NONE and not is_wanted and standing.unshared is None


async def _ended(tasks: list[asyncio.Task]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)
