"""A worker's copy of the state: when it is committed and checkpointed, and who waits for it."""

import asyncio
import bisect
import itertools
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable

from state.facts.batch import Batch, size_of
from state.facts.stamps import Arrival
from state.state import SHORT_STEP
from streamer.durable import DurableEngine
from streamer.worker.pacing import Pacer
from topics.client_errors import Overloaded, Unavailable
from topics.positions import LogPosition, Offsets, token_of
from topics.stats import Applied

log = logging.getLogger("segue")

COMMIT_SECONDS = 0.08
MOST_WAITING = 10_000
# With this many records waiting, a worker puts catching up before anything else.
FAR_BEHIND = 10_000
_POLL_SECONDS = 0.25
# A batch that moves the horizon waits this long for the ageing. Later ones wait for this many
# times as long as they took, so that ageing keeps up with any stream of plays.
_AGEING_SECONDS, _AGEING_RATIO = 0.5, 3


class Replica:
    """`position` is how far memory has got. The store follows it within 100 ms."""

    def __init__(self, durable: DurableEngine, fail: Callable[[Exception], None]) -> None:
        self.durable = durable
        self.engine = durable.engine
        self.position = durable.position or LogPosition()
        self.pacer = Pacer()
        self._fail = fail
        self._commit_timer: asyncio.TimerHandle | None = None
        self._syncing: set[asyncio.Task] = set()
        self._next_commit: asyncio.Future | None = None
        # By partition and in order: the offset awaited, a tie-breaker, and the future to wake.
        self._waiting: dict[int, list[tuple[int, int, asyncio.Future]]] = defaultdict(list)
        self._waiter_count = 0
        self._wanted = asyncio.Event()
        self._tickets = itertools.count()

    async def apply(self, batch: Batch, position: LogPosition, arrival: Arrival | None) -> Applied:
        """Call `reach` when answers may count on it."""
        step = SHORT_STEP if self.pacer.busy else 4 * SHORT_STEP
        applying = self.durable.applying(batch, position, arrival, step)
        horizon, began = self.engine.state.horizon, time.perf_counter()
        applied = await self.pacer.run_in_turns(applying)
        if self._commit_timer is None:
            self._commit_timer = asyncio.get_running_loop().call_later(COMMIT_SECONDS, self._commit)
        # Whoever could wait for this batch can wait for as many plays to age.
        plays = sum(map(size_of, batch)) if self.engine.state.is_overdue else 0
        if self.engine.state.horizon != horizon:
            await self._age(_AGEING_SECONDS, plays)
        elif self.engine.state.is_overdue:
            await self._age(_AGEING_RATIO * (time.perf_counter() - began), plays)
        return applied

    async def _age(self, seconds: float, idle_slice: int = 0) -> None:
        deadline = time.perf_counter() + seconds
        idle_slice = min(max(idle_slice, 4 * SHORT_STEP), 32 * SHORT_STEP)
        while self.engine.state.is_overdue and time.perf_counter() < deadline:
            await self.pacer.run_in_turns(
                self.durable.ageing_slice(SHORT_STEP if self.pacer.busy else idle_slice)
            )
            await self.pacer.give_way()

    async def keep_ageing(self) -> None:
        """Do what batches have left."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await self._age(math.inf)
            await self.pacer.run_in_turns(self.engine.state.past.looking_up())

    def reach(self, position: LogPosition) -> None:
        self.position = position
        if self._waiter_count:
            for partition, waiters in self._waiting.items():
                reached = bisect.bisect(waiters, (position.offsets.get(partition, 0) + 1,))
                for *_, waiter in waiters[:reached]:
                    if not waiter.done():
                        waiter.set_result(None)

    async def wait_until_committed(self) -> None:
        """Until all that is applied is durable. Callers that come together share one write."""
        if self._next_commit is None:
            loop = asyncio.get_running_loop()
            self._next_commit = loop.create_future()
            loop.call_soon(self._commit)
        if not await asyncio.shield(self._next_commit):
            raise Unavailable("the worker could not store this: its log says why")

    def _commit(self) -> None:
        if self._commit_timer is not None:
            self._commit_timer.cancel()
        waiting, self._next_commit, self._commit_timer = self._next_commit, None, None
        syncing = asyncio.create_task(self._write_and_sync(waiting))
        self._syncing.add(syncing)
        syncing.add_done_callback(self._syncing.discard)

    async def _write_and_sync(self, waiting: asyncio.Future | None) -> None:
        stored = True
        try:
            self.durable.write()
            # During a checkpoint the disk can take tens of milliseconds.
            await asyncio.to_thread(self.durable.sync)
        except Exception as error:
            stored = False
            self._fail(error)
        if waiting is not None:
            waiting.set_result(stored)

    async def keep_checkpointing(self, lag: Callable[[], int]) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if self.durable.checkpoint_due(behind=lag() > FAR_BEHIND):
                log.debug("Checkpoint started")
                await self.pacer.run_in_background(self.durable.checkpoint())
                log.debug("Checkpoint written")

    async def aclose(self) -> None:
        if self._commit_timer is not None:
            self._commit_timer.cancel()
        await asyncio.gather(*self._syncing)

    def has_seen(self, offsets: Offsets) -> bool:
        seen = self.position.offsets
        return all(seen.get(partition, 0) >= offset for partition, offset in offsets.items())

    async def wait_until_seen(self, offsets: Offsets, seconds: float) -> None:
        """Wait until the log has been applied up to these offsets."""
        if self.has_seen(offsets):
            return
        if self._waiter_count >= MOST_WAITING:
            raise Overloaded(f"{MOST_WAITING:,} requests are waiting for plays: try again shortly")
        self._waiter_count += 1
        self._wanted.set()
        try:
            async with asyncio.timeout(seconds):
                for partition, offset in offsets.items():
                    if self.position.offsets.get(partition, 0) < offset:
                        await self._reached(partition, offset)
        except TimeoutError:
            raise Unavailable(
                f"after {seconds:g} s this worker is at {token_of(self.position.offsets)},"
                " short of the request's `after`: try again"
            ) from None
        finally:
            self._waiter_count -= 1

    async def wait_until_wanted(self, seconds: float) -> None:
        """Return when anyone waits for more of the log, or after this long."""
        if not self._waiter_count:
            self._wanted.clear()
            timer = asyncio.get_running_loop().call_later(seconds, self._wanted.set)
            await self._wanted.wait()
            timer.cancel()

    async def _reached(self, partition: int, offset: int) -> None:
        waiters = self._waiting[partition]
        entry = offset, next(self._tickets), asyncio.get_running_loop().create_future()
        bisect.insort(waiters, entry)
        try:
            await entry[2]
        finally:
            del waiters[bisect.bisect_left(waiters, entry[:2])]
            if not waiters:
                del self._waiting[partition]
