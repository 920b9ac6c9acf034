"""Taking plays in and holding them: import, ingestion, restart, size and scale."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchmarks import kafka_load
from benchmarks.answering import microseconds
from benchmarks.figures import Figure, percentile
from benchmarks.split import enlarged
from benchmarks.workbench import (
    Workbench,
    disk_bytes,
    import_seconds,
    in_new_process,
    resident_bytes,
)
from streamer import Recommender
from tests.support.worker import Worker
from topics.errors import SegueError

BARE = "bare consumer"
BYTES_A_PLAY = 200
COPIES = 10


class Ingested(Struct):
    store: Path
    plays_a_second: float
    with_last_checkpoint: float
    memory: float


def bare_rate(bench: Workbench) -> float:
    """Fill the plays topic, and time the yardstick on it."""
    kafka_load.fill_plays_topic(bench.broker, bench.split.train)
    return max(in_new_process(kafka_load.bare_rate, bench.broker, bench.plays) for _ in range(2))


def plays_taken(worker: Worker) -> int:
    figures = worker.ok("/v1/figures")
    return figures["plays_added"] + figures["duplicates"] + figures["rejected"]


def ingested(bench: Workbench) -> Ingested:
    """Time a new worker that finds all the training plays waiting in Kafka."""
    bench.once(bare_rate)
    store = bench.new_path()
    with bench.worker(store, broker=bench.broker) as worker:
        worker.wait_listening()
        start, plays = time.perf_counter(), bench.plays - plays_taken(worker)
        if not plays:
            raise SegueError("the worker had taken every play before it was timed: use more")
        while plays_taken(worker) < bench.plays:
            time.sleep(0.05)
        caught_up, memory = time.perf_counter(), resident_bytes(worker)
        worker.stop()
        return Ingested(
            store, plays / (caught_up - start), plays / (time.perf_counter() - start), memory
        )


def ingest(bench: Workbench) -> Iterator[Figure]:
    bare, done = bench.once(bare_rate), bench.once(ingested)
    yield Figure("Until caught up", done.plays_a_second, "plays/s", BARE, bare)
    what = "Until stopped, with a last checkpoint"
    yield Figure(what, done.with_last_checkpoint, "plays/s", BARE, bare, at_least=0.5)
    what = "Memory on catching up, above an empty embedded worker"
    yield Figure(what, (done.memory - bench.empty_worker[1]) / bench.plays, "bytes/play")
    yield Figure("Disk", disk_bytes(done.store) / bench.plays, "bytes/play", at_most=BYTES_A_PLAY)


def import_(bench: Workbench) -> Iterator[Figure]:
    rate = bench.plays / bench.imported[1]
    yield Figure("To a closed store", rate, "plays/s", BARE, bench.once(bare_rate), at_least=0.6)


def _restarted(bench: Workbench) -> tuple[float, float]:
    """The seconds and the bytes that the imported store adds to an empty worker's."""
    (taken, memory), (empty_taken, empty_memory) = (
        bench.restart(bench.imported[0]),
        bench.empty_worker,
    )
    return taken - empty_taken, memory - empty_memory


def restart(bench: Workbench) -> Iterator[Figure]:
    taken = bench.once(_restarted)[0]
    yield Figure("Above an empty worker", taken / bench.plays * 1e6, "s/million plays", at_most=1)
    yield Figure("An empty worker", bench.empty_worker[0], "s")


def size(bench: Workbench) -> Iterator[Figure]:
    sizes = {"Memory": bench.once(_restarted)[1], "Disk": disk_bytes(bench.imported[0])}
    for what, total in sizes.items():
        yield Figure(what, total / bench.plays, "bytes/play", at_most=BYTES_A_PLAY)


def scale(bench: Workbench) -> Iterator[Figure]:
    store, requests = bench.new_path(), [query.request() for query in bench.split.queries]
    files = [bench.file_of(copy.collect()) for copy in enlarged(bench.split.train, COPIES)]
    plays, one = bench.plays * COPIES, "one copy"
    taken, taken_once = in_new_process(import_seconds, files, store), bench.imported[1]
    yield Figure("Import", taken / plays * 1e6, "µs/play", one, taken_once / bench.plays * 1e6, 1.5)
    small, large = (in_new_process(_p90, each, requests) for each in (bench.imported[0], store))
    yield Figure("p90 of hybrid", large, "µs", one, small, at_most=2)
    memory, memory_once = bench.restart(store)[1] - bench.empty_worker[1], bench.once(_restarted)[1]
    yield Figure("Memory", memory / plays, "bytes/play", one, memory_once / bench.plays, 1.5)


def _p90(store: Path, requests: list[dict[str, Any]]) -> float:
    with Recommender(store, read_only=True) as recommender:
        return min(percentile(microseconds(recommender, requests), 90) for _ in range(3))
