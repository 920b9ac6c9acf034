"""How fast `segue bridge` republishes a topic."""

import subprocess
import time
from collections.abc import Iterator

import polars as pl
from confluent_kafka import Consumer, TopicPartition

from benchmarks import kafka_load
from benchmarks.figures import Figure
from benchmarks.kafka_load import LIVE
from benchmarks.workbench import Workbench, in_new_process
from tests.support.broker import wait_until
from tests.support.foreign import create_topic
from tests.support.worker import SEGUE, environment

EVENTS = 500_000


def bridge(bench: Workbench) -> Iterator[Figure]:
    source, target = LIVE.under("events"), LIVE.under("bridged")
    events = bench.split.train.tail(EVENTS).select(
        "user", ts=pl.col("played_at") * 1000, track=pl.struct("artist", "title", id="track_id")
    )
    kafka_load.fill_plays_topic(bench.broker, events, source)
    create_topic(bench.kafka, target.plays_topic, 1)
    bare = in_new_process(kafka_load.bare_rate, bench.broker, len(events), source)
    consumer = Consumer(bench.kafka.options(group_id="watcher"))

    def published() -> int:
        assert process.poll() is None, "the bridge has ended"
        return consumer.get_watermark_offsets(TopicPartition(target.plays_topic, 0))[1]

    columns = "--columns=artist=track.artist,title=track.title"
    command = [*SEGUE, "bridge", f"--from={source.plays_topic}", columns]
    with subprocess.Popen(command, env=environment(target, broker=bench.broker)) as process:
        try:
            first, start = wait_until(published), time.perf_counter()
            wait_until(lambda: published() == len(events))
            rate = (len(events) - first) / (time.perf_counter() - start)
        finally:
            process.kill()
    yield Figure("Nested events", rate, "events/s", "bare consumer", bare)
