"""Bare aiokafka programs: the yardsticks, and load at a fixed rate. Each gets a process."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from math import ceil
from multiprocessing.synchronize import Event
from typing import Any

import orjson
import polars as pl
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from msgspec import Struct

from topics import Client
from topics.cluster import Cluster
from topics.errors import SegueError
from topics.settings import KafkaSettings
from topics.writer import Record, Writer

REQUESTS_A_SECOND = 2000
PLAYS_A_SECOND = 5000
PROBES_A_SECOND = 50
WARM_UP_SECONDS = 1
LIVE = KafkaSettings()
ECHO = LIVE.under("echo")
_TICK = 0.001
# Those of 5 ms, for which Kafka's own producer waits by default.
_PLAYS_AT_ONCE = 25
_PATIENCE_SECONDS = 30


def records_of(plays: pl.DataFrame) -> list[Record]:
    columns = plays.select("user", pl.struct(pl.all()).struct.json_encode().alias("message"))
    return columns.cast(pl.Binary).rows()


async def _create(broker: str, settings: KafkaSettings, *more: str) -> None:
    with closing(Cluster(broker, settings)) as cluster:
        await cluster.ensure([*settings.topics, *more])


def fill_plays_topic(broker: str, plays: pl.DataFrame, topics: KafkaSettings = LIVE) -> None:
    async def fill() -> None:
        with closing(Cluster(broker, topics)) as cluster:
            writer = Writer(cluster, topics.plays_topic)
            for part in plays.iter_slices(100_000):
                await writer.write(topics.plays_topic, 0, records_of(part))
            await writer.close()

    uvloop.run(fill())


@asynccontextmanager
async def _reading(broker: str, topic: str, start: str = "latest") -> AsyncIterator[Any]:
    async with AIOKafkaConsumer(bootstrap_servers=broker, auto_offset_reset=start) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        await consumer.position(partition)
        gc.freeze()
        yield consumer


async def _fetch(consumer: Any) -> list[Any]:
    return next(iter((await consumer.getmany(timeout_ms=1000)).values()), [])


def bare_rate(broker: str, plays: int, topics: KafkaSettings = LIVE) -> float:
    """Plays a second for a consumer that only parses them."""

    async def consume() -> float:
        async with _reading(broker, topics.plays_topic, "earliest") as consumer:
            start, done = time.perf_counter(), 0
            while done < plays:
                records = await _fetch(consumer)
                for record in records:
                    orjson.loads(record.value)
                done += len(records)
            return done / (time.perf_counter() - start)

    return uvloop.run(consume())


def echo(broker: str, ready: Event) -> None:
    """Send each request straight back, until killed."""

    async def serve() -> None:
        await _create(broker, ECHO)
        async with (
            AIOKafkaProducer(bootstrap_servers=broker) as producer,
            _reading(broker, ECHO.requests_topic) as consumer,
        ):
            ready.set()
            while True:
                for record in await _fetch(consumer):
                    await producer.send(ECHO.replies_topic, record.value, record.key, 0)

    uvloop.run(serve())


class Load(Struct):
    broker: str
    topics: KafkaSettings
    seconds: float
    requests: list[dict[str, Any]]
    plays: list[Record]
    # Plays to publish through the client, each followed by a request that must have seen it.
    probes: list[dict[str, Any]] = []
    requests_a_second: int = REQUESTS_A_SECOND


def latencies(load: Load) -> list[float]:
    """Milliseconds to each reply or, if there are probes, to each of their answers."""
    return [taken * 1000 for taken in uvloop.run(_run(load))]


async def _at_rate(rate: int, count: int, act: Callable[[int, float], Awaitable[Any]]) -> None:
    """Call `act` on schedule, with its number and its start. A stall counts against it."""
    begin = time.perf_counter()
    for number in range(count):
        due = begin + number / rate
        while (now := time.perf_counter()) < due:
            await asyncio.sleep(max(_TICK, due - now))
        # Timers are only as fine as a tick.
        await act(number, min(now, due + _TICK))


async def _run(load: Load) -> list[float]:
    topics, duration = load.topics, load.seconds + WARM_UP_SECONDS
    bodies = [orjson.dumps(request)[1:] for request in load.requests]
    count = int(load.requests_a_second * duration)
    sent, replies = [0.0] * count, [0.0] * count
    probes: list[asyncio.Task[float]] = []

    async def ask(number: int, start: float) -> None:
        sent[number] = start
        body = b'{"id":%d,' % number + bodies[number % len(bodies)]
        await producer.send(topics.requests_topic, body, b"%d" % number, 0)

    async def play(number: int, start: float) -> None:
        batch = producer.create_batch()
        for key, value in load.plays[number * _PLAYS_AT_ONCE : (number + 1) * _PLAYS_AT_ONCE]:
            batch.append(timestamp=None, key=key, value=value)
        await producer.send_batch(batch, topics.plays_topic, partition=0)

    async def receive() -> None:
        waiting = count
        while waiting:
            for record in await _fetch(consumer):
                # An overloaded worker refuses late enough for any percentile to show it.
                if b'"error":' in record.value and b'"overloaded"' not in record.value:
                    raise SegueError(f"a request was refused: {record.value[:200]}")
                replies[int(record.key)] = time.perf_counter() - sent[int(record.key)]
                waiting -= 1

    async def seen(message: dict[str, Any], start: float) -> float:
        after = await client.publish(message)
        await client.recommend(user=message["user"], at=message["played_at"], after=after)
        return time.perf_counter() - start

    async def probe(number: int, start: float) -> None:
        probes.append(asyncio.create_task(seen(load.probes[number], start)))

    await _create(load.broker, topics, probe_topic := f"{topics.replies_topic}.probes")
    async with (
        AIOKafkaProducer(bootstrap_servers=load.broker) as producer,
        Client(load.broker, topics, reply_to=probe_topic) as client,
        _reading(load.broker, topics.replies_topic) as consumer,
        asyncio.timeout(duration + _PATIENCE_SECONDS),
    ):
        await asyncio.gather(
            _at_rate(load.requests_a_second, count, ask),
            _at_rate(
                PLAYS_A_SECOND // _PLAYS_AT_ONCE, ceil(len(load.plays) / _PLAYS_AT_ONCE), play
            ),
            _at_rate(PROBES_A_SECOND, len(load.probes), probe),
            receive(),
        )
        if probes:
            return (await asyncio.gather(*probes))[PROBES_A_SECOND * WARM_UP_SECONDS :]
    return replies[load.requests_a_second * WARM_UP_SECONDS :]
