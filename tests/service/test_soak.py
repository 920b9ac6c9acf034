"""Killing a worker, or stopping its broker, while plays arrive. scripts/soak does it at length."""

import asyncio
import os
import time

import pytest

from tests.support.broker import Broker
from tests.support.soak import kill_repeatedly
from tests.support.traffic import engine_after, plays, publish
from topics import Client
from topics.client_errors import Unavailable

KILLS = int(os.environ.get("SOAK_KILLS", 2))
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
