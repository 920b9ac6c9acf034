"""Sharded workers: passing requests on, their shares and lists, and taking shards over."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import polars as pl

from benchmarks.figures import Figure, percentile
from benchmarks.kafka_load import ECHO, LIVE, Load, latencies
from benchmarks.messaging import echoed
from benchmarks.workbench import Workbench, in_new_process
from state.past.keys import listener_key, shard_of
from state.past.shelf import HEAD, OUTBOX
from state.store.store import Store
from tests.support.deployment import Deployment
from tests.support.worker import Worker
from topics.positions import token_of
from topics.settings import KafkaSettings

WORKERS = 4
LISTS = 5000
_PLAYS_AT_ONCE = 50_000
_PASSING_PLAYS = 500_000
# Two workers, the broker and the load share the machine.
_REQUESTS_A_SECOND = 500
_MODES = ("next", "next", "discover", "radio")


def _deployment(bench: Workbench, kafka: KafkaSettings, window_plays: int) -> Deployment:
    def new_worker(*flags: str, **settings: Any) -> Worker:
        bench.callback((worker := Worker(bench.new_path(), *flags, **settings)).kill)
        return worker

    return Deployment(new_worker, bench.kafka, kafka, window_plays=window_plays)


def passed_on(bench: Workbench) -> Iterator[Figure]:
    """One of two workers takes every request, about its own listeners and then the other's."""

    def times(topics: KafkaSettings, requests: list[dict[str, Any]]) -> list[float]:
        load = Load(bench.broker, topics, bench.load_seconds, requests, [], [], _REQUESTS_A_SECOND)
        return in_new_process(latencies, load)

    def count_passed() -> float:
        return sum(it.metric("segue_requests_passed_on_total") for it in deployment.workers)

    requests = [query.request() for query in bench.split.queries]
    echo = percentile(echoed(bench, lambda: times(ECHO, requests)), 90)
    deployment = _deployment(bench, kafka := LIVE.under("passing"), bench.plays)
    deployment.join(), deployment.join()
    shares = deployment.shares()
    for some in bench.split.train.tail(_PASSING_PLAYS).iter_slices(_PLAYS_AT_ONCE):
        deployment.publish(some.to_dicts())
    for worker in shares:
        worker.wait_for_position(token_of(deployment.ends))
    deployment.wait_for_snapshot()
    for share in shares.values():
        theirs = [
            it for it in requests if shard_of(listener_key(it["user"]), kafka.shards) in share
        ]
        before = count_passed()
        p90 = percentile(times(kafka, theirs), 90)
        what, at_most = ("passed on", 2.5) if count_passed() > before else ("answered there", None)
        yield Figure(f"p90 of a request that is {what}", p90, "ms", "echo", echo, at_most)
    for worker in shares:
        worker.kill()


def cluster(bench: Workbench) -> Iterator[Figure]:
    # A listener's plays of one second go by arrival, which a keyless producer leaves to chance.
    train = bench.split.train.unique(["user", "played_at"], keep="first", maintain_order=True)
    kafka = KafkaSettings().under("sharded")
    deployment = _deployment(bench, kafka, bench.plays // 32)
    leaver, *_ = [deployment.join() for _ in range(WORKERS)]
    users, share = train["user"].unique().sort().to_list(), deployment.shares()[leaver]
    theirs = [it for it in users if shard_of(listener_key(it), kafka.shards) in share]
    seconds = []
    for chosen in pl.col("user").is_in(theirs), ~pl.col("user").is_in(theirs):
        for some in train.filter(chosen).iter_slices(_PLAYS_AT_ONCE):
            deployment.publish(some.to_dicts())
            for worker in deployment.workers:
                worker.wait_for_position(token_of(deployment.ends))
        seconds.append(_takeover_seconds(deployment, leaver))
    what = f"Taking over {len(share)} shards of {train['user'].is_in(theirs).sum():,} plays"
    yield Figure(what, seconds[1], "s", "a log of only those", seconds[0], at_most=1.5)

    rounds = -(-LISTS // len(users))
    for turn in range(rounds):
        deployment.assert_same_lists(users, mode=_MODES[turn % len(_MODES)], n=20 + turn)
    yield Figure("Lists compared with one engine's, and all equal", rounds * len(users))
    held = [worker.stats()["held_users"] for worker in deployment.workers]
    yield Figure("A worker's largest share of the listeners", max(held) / sum(held), at_most=0.35)
    for worker in deployment.workers:
        worker.freeze()
    sizes = list(map(_bytes_of_pasts, deployment.workers))
    yield Figure("The same, of their bytes", max(sizes) / sum(sizes), at_most=0.35)


def _takeover_seconds(deployment: Deployment, leaver: Worker) -> float:
    """From a clean stop until the others have read its shards. It then joins again."""
    deployment.wait_for_snapshot()
    deployment.workers.remove(leaver)
    start = time.perf_counter()
    leaver.stop()
    deployment.shares()
    taken = time.perf_counter() - start
    deployment.join(leaver)
    deployment.wait_for_release()
    return taken


def _bytes_of_pasts(worker: Worker) -> int:
    worker.kill()
    with closing(Store(worker.data, None, read_only=True)) as store:
        return sum(len(value) for _, value in store.past.scan(HEAD, OUTBOX))
