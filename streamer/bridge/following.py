"""Following a topic. Its position is committed only when Kafka has all that came of it."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import AsyncExitStack, closing
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from streamer.bridge.events import Translator
from streamer.kafka.rejections import Rejections
from topics.client import Client
from topics.client_errors import BrokerRefusal, Unavailable
from topics.cluster import Cluster, Topic
from topics.connections import REQUEST_SECONDS, kafka_errors_explained, started
from topics.errors import InvalidMessage, SegueError
from topics.fetched import Fetched
from topics.messages import Message
from topics.tail import Tail

log = logging.getLogger("segue")

_RECORDS_AT_ONCE = 5000
# How often it looks for new partitions, and tells its counts.
_LOOK_SECONDS = 60
_RETRY_SECONDS = 1


class Bridge:
    """What it repeats after a kill or an outage, workers take for duplicates."""

    def __init__(self, source: Cluster, name: str, target: Cluster, translator: Translator) -> None:
        self._source, self._name, self._target = source, name, target
        self._translator = translator
        self.counts: Counter[str] = Counter()

    async def run(self) -> None:
        """Until it is cancelled. Only at the start is a broker that is down an error."""
        await self._target.describe([])
        await self._describe()
        log.info("Following %s", self._name)
        trouble = None
        while True:
            try:
                with kafka_errors_explained(self._source.broker):
                    await self._follow()
            except Unavailable as problem:
                if trouble != (trouble := str(problem)):
                    log.warning("Trying again: %s", problem)
                await asyncio.sleep(_RETRY_SECONDS)

    def summary(self) -> str:
        return "Published {published:,}, passed over {passed:,}, refused {rejected:,}".format_map(
            self.counts
        )

    async def _describe(self) -> Topic:
        if (topic := (await self._source.describe([self._name])).get(self._name)) is None:
            raise BrokerRefusal(f"Kafka has no topic {self._name} that this account may read")
        return topic

    async def _follow(self) -> None:
        """Until the topic has changed."""
        topic, source = await self._describe(), self._source
        async with AsyncExitStack() as exits:
            client = await exits.enter_async_context(Client(self._target, self._target.settings))
            rejections = Rejections(self._target, self.counts, self._name)
            exits.push_async_callback(rejections.aclose)
            # It only keeps the position: see `topics.log_reader`.
            keeper = AIOKafkaConsumer(
                group_id=source.settings.group, enable_auto_commit=False, **source.options
            )
            await exits.enter_async_context(started(keeper))
            places = [TopicPartition(self._name, it) for it in range(len(topic.leaders))]
            keeper.assign(places)
            keeper.pause(*places)
            async with asyncio.timeout(REQUEST_SECONDS):
                commits = await keeper._coordinator.fetch_committed_offsets(places)
            offsets = {
                place.partition: commit.offset
                for place, commit in commits.items()
                if commit.metadata in ("", topic.identity)
            }
            tail = Tail(source, self._name, range(len(places)), offsets, committed_only=True)
            exits.enter_context(closing(tail))
            while _is_alike(await self._describe(), topic):
                until, before = time.monotonic() + _LOOK_SECONDS, self.counts.total()
                while time.monotonic() < until:
                    for fetched in await tail.fetch():
                        await self._republish(fetched, client, rejections)
                        async with asyncio.timeout(REQUEST_SECONDS):
                            position = fetched.end, topic.identity
                            await keeper.commit({places[fetched.partition]: position})
                if self.counts.total() > before:
                    log.info("%s", self.summary())

    async def _republish(self, fetched: Fetched, client: Client, rejections: Rejections) -> None:
        while fetched.position < fetched.end:
            messages: list[Message] = []
            refused: list[tuple[Any, str]] = []
            for record in fetched.take(_RECORDS_AT_ONCE):
                try:
                    found = self._messages_in(record)
                except InvalidMessage as problem:
                    refused.append((record, str(problem)))
                else:
                    messages += found
                    self.counts["passed"] += not found
            await client.publish(messages)
            self.counts["published"] += len(messages)
            if refused:
                await rejections.report(fetched.partition, refused)

    def _messages_in(self, record: Any) -> list[Message]:
        if fault := getattr(record, "fault", None):
            raise InvalidMessage(fault)
        try:
            return self._translator.messages_in(record.value, time.time()) if record.value else []
        except OSError as problem:
            raise SegueError(f"--decode raised {problem!r}: start again to go on") from None


def _is_alike(now: Topic, before: Topic) -> bool:
    return (now.identity, len(now.leaders)) == (before.identity, len(before.leaders))
