"""What the window and the listeners' cache cost in speed and in hits, and what they bound."""

import shutil
import time
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import kafka_load
from benchmarks.answering import PASSES, hit_rate, microseconds
from benchmarks.enlarging import scaled
from benchmarks.figures import Figure, percentile, seconds
from benchmarks.split import Query, enlarged
from benchmarks.storing import BARE, plays_taken
from benchmarks.workbench import Workbench, in_new_process
from state.facts.batch import batch_of
from state.steps import finish
from streamer import Recommender
from streamer.durable import DurableEngine
from topics.errors import SegueError
from topics.messages import Play

WHOLE = "whole log in the window"
HISTORIES = 5
PLAYS_A_LISTENER = 200
_COLD = kafka_load.LIVE.under("cold")


def _eighth(bench: Workbench) -> Path:
    return bench.store_of([bench.training_file], bench.plays // 8)


def _whole(bench: Workbench) -> Path:
    return bench.store_of([bench.training_file], 2 * bench.plays)


def window(bench: Workbench) -> Iterator[Figure]:
    eighth, whole = (
        in_new_process(_hit_rate, bench.once(store), bench.split.queries)
        for store in (_eighth, _whole)
    )
    yield Figure("HR@20 with a window of an eighth", eighth, "", WHOLE, whole, at_least=0.96)


def _hit_rate(store: Path, queries: list[Query]) -> float:
    with Recommender(store, read_only=True) as recommender:
        return hit_rate(recommender, queries, [query.request() for query in queries])


def cache(bench: Workbench) -> Iterator[Figure]:
    stores = bench.once(_whole), bench.once(_eighth)
    whole, cached, cold = in_new_process(_p90s, *stores, _taking_turns(bench.split.queries))
    yield Figure("p90 for a cached listener", cached, "µs", WHOLE, whole, at_most=1.15)
    yield Figure("p90 for a cold listener", cold, "µs", WHOLE, whole, at_most=8)


def _taking_turns(queries: list[Query]) -> list[dict[str, Any]]:
    """No listener twice in a row, since even an empty cache keeps the last."""
    return [next(same).request() for _, same in groupby(queries, attrgetter("user"))]


def _p90s(whole: Path, eighth: Path, requests: list[dict[str, Any]]) -> list[float]:
    """The three take turns, so that a busy spell slows them all."""
    with (
        Recommender(whole, read_only=True) as yardstick,
        # Room for every listener who is asked about.
        Recommender(eighth, read_only=True, cache_mb=2**14) as cached,
        Recommender(eighth, read_only=True, cache_mb=0) as cold,
    ):
        passes = [
            [percentile(microseconds(each, requests), 90) for each in (yardstick, cached, cold)]
            for _ in range(PASSES)
        ]
    return [min(times) for times in zip(*passes, strict=True)]


def history(bench: Workbench) -> Iterator[Figure]:
    train, size = bench.split.train, bench.plays // 2
    # The other copies end before this one starts, so both windows hold the same plays.
    at, start = pl.col("played_at"), train["played_at"][0]
    shift = min(train["played_at"][-1] - start + 1, start // 2)
    older = [copy.with_columns((at - shift).clip(0)) for copy in enlarged(train, HISTORIES)[1:]]
    files = [bench.training_file, *(bench.file_of(copy.collect()) for copy in older)]
    stores = bench.store_of(files[:1], size), bench.store_of(files, size)
    once, what = "one history", f"at {HISTORIES} times the history"
    short, long = (bench.restart(store, size)[0] for store in stores)
    yield Figure(f"Restart {what}", long, "s", once, short, at_most=1.5)
    empty = bench.empty_worker[0]
    yield Figure("The same, above an empty worker", long - empty, "s", once, short - empty)
    last = train["played_at"][-1]
    short, long = (in_new_process(_checkpoint_seconds, store, last) for store in stores)
    yield Figure(f"Checkpoint {what}", long, "s", once, short, at_most=1.5)
    for store in stores:
        shutil.rmtree(store)


def _checkpoint_seconds(store: Path, at: int) -> float:
    durable, times = DurableEngine(store), []
    for number in range(3):
        durable.apply(batch_of([Play(user="new", played_at=at + number, track_id=f"new{number}")]))
        durable.commit()
        times.append(seconds(finish, durable.checkpoint()))
    durable.close()
    return min(times)


def cold_ingest(bench: Workbench) -> Iterator[Figure]:
    train, plays = bench.split.train, 2 * bench.plays
    log = scaled(train, plays, plays // PLAYS_A_LISTENER, 2 * train["track_id"].n_unique())
    kafka_load.fill_plays_topic(bench.broker, log.sort("played_at").collect(), _COLD)
    bare = max(in_new_process(kafka_load.bare_rate, bench.broker, plays, _COLD) for _ in range(2))
    size = plays // 4
    with bench.worker(bench.new_path(), bench.broker, window=size, kafka=_COLD) as worker:
        worker.wait_listening()
        while (before := plays_taken(worker)) < size:
            time.sleep(0.05)
        start = time.perf_counter()
        if before >= plays:
            raise SegueError("the worker had taken every play before it was timed: use more")
        while plays_taken(worker) < plays:
            time.sleep(0.05)
        caught_up = time.perf_counter() - start
        worker.stop()
        stopped = time.perf_counter() - start
    timed = plays - before
    yield Figure("From a full window until caught up", timed / caught_up, "plays/s", BARE, bare)
    what = "Until stopped, with a last checkpoint"
    yield Figure(what, timed / stopped, "plays/s", BARE, bare, at_least=0.5)
