"""Latency over Kafka, while requests and plays arrive at a fixed rate."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from functools import cached_property

import polars as pl

from benchmarks import kafka_load
from benchmarks.figures import Figure, percentile
from benchmarks.kafka_load import ECHO, LIVE, Load
from benchmarks.storing import ingested
from benchmarks.workbench import Workbench, in_new_process
from topics.errors import SegueError
from topics.settings import KafkaSettings

# Beside a slower one, any worker would look good.
SLOWEST_ECHO_MS = 20


class _Loads:
    """Runs loads one after another, each with plays that no earlier one had."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._used = 0

    def run(
        self, topics: KafkaSettings, probing: bool = False, checkpoint: bool = False
    ) -> list[float]:
        bench, rate = self._bench, kafka_load.PLAYS_A_SECOND
        count = int(rate * (bench.load_seconds + kafka_load.WARM_UP_SECONDS))
        plays = bench.new_plays(self._used + count).tail(count)
        self._used += count if topics is LIVE else 0
        probed = (pl.int_range(count) % (rate // kafka_load.PROBES_A_SECOND) == 0) & probing
        records = kafka_load.records_of(plays.filter(~probed))
        if checkpoint:
            # Any `forget` starts one, and this one changes nothing else.
            forget = b"nobody", b'{"type": "forget", "user": "nobody at all"}'
            records.insert(rate * kafka_load.WARM_UP_SECONDS, forget)
        requests = [query.request() for query in bench.split.queries]
        probes = plays.filter(probed).to_dicts()
        load = Load(bench.broker, topics, bench.load_seconds, requests, records, probes)
        return in_new_process(kafka_load.latencies, load)

    @cached_property
    def echo(self) -> list[float]:
        return echoed(self._bench, lambda: self.run(ECHO))


def echoed(bench: Workbench, run_load: Callable[[], list[float]]) -> list[float]:
    """The times of a load on the echo's topics."""
    context = multiprocessing.get_context("spawn")
    ready = context.Event()
    process = context.Process(target=kafka_load.echo, args=(bench.broker, ready))
    process.start()
    try:
        if not ready.wait(60):
            raise SegueError("the echo did not start")
        run_load()  # The broker's own code is compiled as it runs.
        times = run_load()
    finally:
        process.kill()
        process.join()
    if (p90 := percentile(times, 90)) > SLOWEST_ECHO_MS:
        raise SegueError(f"the echo's p90 is {p90:,.0f} ms: the machine is too busy for this load")
    return times


def kafka(bench: Workbench) -> Iterator[Figure]:
    store, loads = bench.once(ingested).store, bench.once(_Loads)
    echo = {percent: percentile(loads.echo, percent) for percent in (50, 90, 99)}
    with bench.worker(store, broker=bench.broker) as worker:
        worker.wait_ready()
        steady = loads.run(LIVE)
        for percent, at_most in ((50, None), (90, 1.5), (99, 3)):
            value = percentile(steady, percent)
            yield Figure(f"p{percent}", value, "ms", "echo", echo[percent], at_most)
        start = time.monotonic()
        busy = loads.run(LIVE, checkpoint=True)
        worker.wait_for(
            lambda: worker.metric("segue_checkpoint_age_seconds") < time.monotonic() - start,
            "the checkpoint",
        )
        for percent, at_most in ((90, 1.5), (99, 3)):
            what, value = f"p{percent} with a checkpoint", percentile(busy, percent)
            yield Figure(what, value, "ms", "echo", echo[percent], at_most)
        # After a kill, the next row's worker would wait for this one's share of the requests.
        worker.stop()


def freshness(bench: Workbench) -> Iterator[Figure]:
    store, loads = bench.once(ingested).store, bench.once(_Loads)
    echo = percentile(loads.echo, 90)
    with bench.worker(store, broker=bench.broker) as worker:
        worker.wait_ready()
        times = loads.run(LIVE, probing=True)
        worker.stop()
    yield Figure("p90 from a play to its answer", percentile(times, 90), "ms", "echo", echo, 2.5)
