"""Reading the whole plays topic, from the store's own position, into the ingest agent."""

import asyncio
import gc
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, closing
from typing import Any

from state.facts.batch import Batch, Plays, batch_of
from state.facts.stamps import Arrival
from streamer.kafka.interleaving import Interleaver
from streamer.kafka.plays_topic import PlaysTopicCheck
from streamer.kafka.rejections import Rejections
from streamer.kafka.resuming import resume_at
from streamer.worker.backlog import Backlog
from streamer.worker.replica import FAR_BEHIND, Replica
from topics import limits
from topics.client_errors import BrokerRefusal, Unavailable
from topics.cluster import Cluster, Topic
from topics.connections import kafka_errors_explained
from topics.errors import InvalidMessage
from topics.fetched import Fetched
from topics.log_reader import END, OLDEST, LogReader, TopicChanged
from topics.messages import Message
from topics.positions import LogPosition
from topics.record_batches import DAMAGED
from topics.validation import decode_message, decode_plays

log = logging.getLogger("segue")

_RETRY_SECONDS = 0.5
_LOOK_AGAIN_SECONDS = 0.1
_LOOKS_BEFORE_OUTAGE = 30
_WATCH_SECONDS = 1
_SMALLEST_SLICE = 100
# A worker takes no requests until it has caught up, so none waits behind these.
_CATCHING_UP_SLICE = 8000
# Even a tiny batch costs as much as several requests. Among many, plays gather for this long.
_GATHER_SECONDS = 0.025
_LATEST_MS = (limits.LATEST_TIME - limits.SECONDS_AHEAD) * 1000


class PlaysFeed:
    """It has no consumer group: the position lives in the store, with the state that it gave."""

    def __init__(
        self,
        cluster: Cluster,
        replica: Replica,
        backlog: Backlog,
        ingest: Callable[[Batch, LogPosition, Arrival | None], Awaitable[Any]],
        rejections: Rejections,
        accept_gap: bool,
    ) -> None:
        self._cluster = cluster
        self._topic = cluster.settings.plays_topic
        self._is_sharded = replica.durable.shards is not None
        self._check = PlaysTopicCheck(cluster, self._is_sharded)
        self._replica = replica
        self._backlog = backlog
        self._ingest = ingest
        self._rejections = rejections
        self._accept_gap = accept_gap
        self._failed_looks = 0
        self._outage_logged = False

    async def run(self) -> None:
        async with aclosing(self._rejections):
            while True:
                try:
                    with kafka_errors_explained(self._cluster.broker):
                        await self._follow()
                except Unavailable as problem:
                    # A broker that hangs up may just have handed its partitions to another.
                    self._failed_looks += 1
                    patience = _LOOKS_BEFORE_OUTAGE if isinstance(problem, TopicChanged) else 1
                    if is_outage := self._failed_looks > patience:
                        self._note_outage(problem)
                    await asyncio.sleep(_RETRY_SECONDS if is_outage else _LOOK_AGAIN_SECONDS)

    def _note_outage(self, problem: Exception) -> None:
        if not self._outage_logged:
            log.warning("Waiting for Kafka: %s", problem)
        self._backlog.outage, self._outage_logged = f"waiting for Kafka: {problem}", True

    async def _follow(self) -> None:
        topic = await self._describe()
        await self._check.topic(topic)
        if None in topic.leaders:
            raise TopicChanged(f"{self._topic}[{topic.leaders.index(None)}] has no leader")
        with closing(LogReader(self._cluster, self._topic)) as reader:
            reader.read(topic, range(len(topic.leaders)))
            await self._resume(reader, topic)
            watching = asyncio.create_task(self._watch(topic))
            try:
                await self._read(reader, watching)
                watching.result()
            finally:
                if not watching.cancel():
                    watching.exception()

    async def _describe(self) -> Topic:
        return (await self._cluster.ensure(self._cluster.settings.topics))[self._topic]

    async def _watch(self, topic: Topic) -> None:
        """Return when the topic gains partitions or is replaced. Raise when Kafka is away."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if await self._describe() != topic:
                return
            if self._check.sees_config:
                await self._check.topic(topic)

    async def _resume(self, reader: LogReader, topic: Topic) -> None:
        reader.ends = await reader.look_up(END)
        oldest = LogPosition(self._topic, topic.identity, await reader.look_up(OLDEST))
        position = resume_at(
            self._replica.position, oldest, reader.ends, self._accept_gap, self._is_sharded
        )
        await self._ingest([], position, None)
        reader.offsets = dict(position.offsets)
        self._backlog.ends, self._accept_gap = reader.ends, False
        if self._outage_logged:
            log.info("Kafka is back")
        if self._backlog.outage is not None and self._backlog.lag() > FAR_BEHIND:
            log.info("Catching up on %s records of %s", f"{self._backlog.lag():,}", self._topic)
            self._backlog.caught_up.clear()
        self._backlog.outage, self._outage_logged = None, False

    async def _read(self, reader: LogReader, watching: asyncio.Task) -> None:
        replica, backlog = self._replica, self._backlog
        goal, goal_set = dict(backlog.ends), time.monotonic()
        interleaver, window = Interleaver(reader), replica.engine.settings.tables.window_plays
        # All the partitions' slices together must fit well within the window.
        most = max(_SMALLEST_SLICE, window // (2 * len(reader.ends)))
        while not watching.done():
            if not backlog.caught_up.is_set() and replica.has_seen(goal):
                # More has arrived meanwhile. A stretch that took little time left little behind.
                if not backlog.lag() or time.monotonic() - goal_set < _WATCH_SECONDS:
                    gc.freeze()
                    backlog.caught_up.set()
                goal, goal_set = dict(backlog.ends), time.monotonic()
            for fetched in interleaver.turns(await reader.fetch()):
                self._check.records(fetched)
                is_alone = not (backlog.caught_up.is_set() or replica.pacer.busy)
                size = _CATCHING_UP_SLICE if is_alone else replica.pacer.slice_size
                await self._apply(fetched, interleaver.take(fetched, min(most, size)))
            self._failed_looks = 0
            if replica.pacer.crowded and not backlog.lag():
                await replica.wait_until_wanted(_GATHER_SECONDS)

    async def _apply(self, fetched: Fetched, records: list[Any]) -> None:
        batch, times = _usual(records) or await self._checked(fetched.partition, records)
        position = self._replica.position.advanced({fetched.partition: fetched.position})
        arrival = Arrival(times, fetched.partition, in_order=len(self._backlog.ends) == 1)
        await self._ingest(batch, position, arrival)
        if fetched.position < fetched.end:
            await self._replica.pacer.give_way()

    async def _checked(self, partition: int, records: list[Any]) -> tuple[Batch, list[int]]:
        """The messages, and their records' times.

        That time is the clock, so every worker refuses the same plays, always.
        """
        messages, times, refused = [], [], []
        for record in records:
            timestamp = record.timestamp
            try:
                if 0 < timestamp <= _LATEST_MS:
                    messages.append(decode_message(record.value or b"", timestamp // 1000))
                    times.append(timestamp)
                else:
                    messages.append(_decode_undated(record.value or b""))
                    times.append(0)
            except MemoryError:
                # Another worker might have read it.
                raise
            except Exception as problem:
                refused.append((record, self._reason(partition, record, problem)))
        if refused:
            await self._rejections.report(partition, refused)
        return batch_of(messages), times

    def _reason(self, partition: int, record: Any, problem: Exception) -> str:
        if (fault := getattr(record, "fault", None)) == DAMAGED:
            raise BrokerRefusal(
                f"Kafka's copy of {self._topic}[{partition}] is damaged at offset {record.offset}:"
                " repair it"
            )
        if isinstance(problem, InvalidMessage):
            return fault or str(problem)
        return f"the message cannot be read ({type(problem).__name__})"


def _usual(records: list[Any]) -> tuple[Batch, list[int]] | None:
    """As `_checked`, if all are dated plays that even the earliest of their clocks accepts."""
    times = [record.timestamp for record in records]
    if not times or (earliest := min(times)) <= 0 or max(times) > _LATEST_MS:
        return None
    if not (plays := decode_plays([it.value or b"" for it in records], earliest // 1000)):
        return None
    records.clear()  # kept, they would set off a collection in every large slice
    return [Plays.of(plays)], times


def _decode_undated(data: bytes) -> Message:
    """The worker's clock may refuse a play in the future, but it never becomes part of a fact."""
    now = time.time()
    message = decode_message(data, now)
    if message != decode_message(data, now + 1):
        raise InvalidMessage("the record has no timestamp, so the message needs played_at")
    return message
