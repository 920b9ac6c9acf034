"""Killing workers, or stopping their broker, while plays arrive. scripts/soak does it at length."""

import asyncio
import os
import random
import time

import pytest

from tests.support.broker import Broker
from tests.support.cluster_soak import LISTENERS, assert_fewest_moved, disturb, faults, traffic_on
from tests.support.deployment import Deployment
from tests.support.soak import kill_repeatedly
from tests.support.traffic import engine_after, plays, publish
from topics import Client
from topics.client_errors import Unavailable

KILLS = int(os.environ.get("SOAK_KILLS", 2))
CLUSTER_FAULTS = int(os.environ.get("SOAK_CLUSTER_FAULTS", 3))
OUTAGE_SECONDS = float(os.environ.get("SOAK_OUTAGE_SECONDS", 0))
SEED = int(os.environ.get("SOAK_SEED", 1))


@pytest.mark.parametrize("mode", ["Embedded", "Kafka"])
def test_kills_lose_and_repeat_nothing(new_worker, broker, kafka, mode):
    address = broker.address if mode == "Kafka" else None
    worker = new_worker(broker=address, kafka=kafka, log_level="debug")

    def send(messages):
        if mode == "Kafka":
            return publish(broker, kafka, messages)
        return worker.ok("/v1/plays", messages)["after"]

    kills = kill_repeatedly(worker, send, KILLS, SEED)
    assert kills.checkpoints_cut_short >= KILLS // 2

    worker.start()
    worker.wait_for_position(send(kills.unacknowledged))
    messages = kills.acknowledged + kills.unacknowledged
    undisturbed = engine_after(messages)
    assert worker.stats()["plays"] == undisturbed.stats().plays
    assert worker.digest() == undisturbed.digest()
    print(
        f"{mode}: {KILLS} kills, {kills.checkpoints_cut_short} of them in a checkpoint, over"
        f" {len(messages):,} messages. The digest equals an undisturbed run's."
    )


def test_sharded_workers_outlast_kills_joins_and_stops(new_worker, broker, kafka):
    is_short, dice, gone = CLUSTER_FAULTS < 4, random.Random(SEED), []
    cluster = Deployment(new_worker, broker, kafka, shards=6 if is_short else 24)
    for _ in range(2 if is_short else 4):
        cluster.join()
    shares, calms = cluster.shares(), []
    # On two cores, the faster pace leaves a worker too little time to catch up on minutes of it.
    with traffic_on(cluster, 0.25 if is_short else 1) as traffic:
        for fault in faults(CLUSTER_FAULTS, dice):
            disturb(cluster, fault, gone, dice)
            assert_fewest_moved(shares, shares := cluster.shares())
            settled = time.monotonic()
            # The next fault may find lost shards still held, or being released.
            time.sleep(dice.uniform(0.5, 1 if is_short else 8))
            calms.append((settled, time.monotonic()))
    calm = [it for it in traffic.requests if any(a < it[0] and it[1] < b for a, b in calms)]
    assert calm and not any(partial for *_, partial in calm)

    cluster.assert_same_export(cluster.workers[0])
    users = [f"user{it}" for it in range(LISTENERS)] + [f"visitor{it}" for it in range(50)]
    lengths = [20] if is_short else range(5, 25)
    for n in lengths:
        cluster.assert_same_lists(users, n=n)
    print(
        f"Sharded: {CLUSTER_FAULTS} faults over {sum(cluster.ends.values()):,} messages. The"
        f" slowest of {len(traffic.requests):,} requests took"
        f" {max(answered - sent for sent, answered, _ in traffic.requests):.1f} s, and"
        f" {sum(partial for *_, partial in traffic.requests)} were partial, none once the shards"
        f" were read. The export and {len(users) * len(lengths):,} lists equal one engine's."
    )


async def test_brokers_that_are_absent_restart_or_leave(new_worker, kafka, tmp_path):
    broker = Broker(tmp_path / "kafka")
    worker = new_worker(broker=broker.address, kafka=kafka).launch().wait_listening()
    worker.wait_for(lambda: "Waiting for Kafka" in worker.log)
    status, answer = worker.call("/ready")
    assert status == 503 and broker.address in answer["error"]["message"]
    assert worker.call("/v1/recommendations", {})[0] == 503

    before, after = plays(1000), plays(1000, 1000)
    with broker:
        worker.wait_ready()
        async with Client(broker.address, kafka, timeout=60) as client:
            await client.publish(before)
            assert (await client.recommend(user="user1")).tracks

            await asyncio.to_thread(broker.stop)
            back_at = time.monotonic() + OUTAGE_SECONDS
            worker.wait_for(lambda: worker.log.count("Waiting for Kafka") == 2, "the outage")
            assert not worker.is_ready()
            assert worker.call("/health")[0] == 200
            assert worker.call("/v1/plays", after[0])[0] == 503
            assert worker.ok("/v1/recommendations", {"user": "user1"})["tracks"]
            calls = client.publish(after[0], timeout=1), client.recommend(timeout=1)
            for outcome in await asyncio.gather(*calls, return_exceptions=True):
                assert isinstance(outcome, Unavailable), outcome

            await asyncio.sleep(back_at - time.monotonic())
            await asyncio.to_thread(broker.start)
            await client.publish(after[:500])
            assert (await client.recommend(user="user1")).tracks
        worker.wait_ready().wait_for_position(worker.ok("/v1/plays", after[500:])["after"])
        assert worker.digest() == engine_after(before + after).digest()
        worker.stop()
    assert worker.log.count("Kafka is back") == 2
    assert len(worker.log.splitlines()) <= 8, worker.log
    print(f"The worker and a client resumed after the broker was down for {OUTAGE_SECONDS:g} s.")
