"""Killing a worker, or stopping its broker, while plays arrive. scripts/soak does it at length."""

import asyncio
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

from tests.support.traffic import engine_after, plays, publish
from topics import Client
from topics.client_errors import Unavailable

CHUNK = 500


def chunk(number):
    """Plays, a few of them late or repeated. The forget brings on a checkpoint."""
    fresh = plays(CHUNK, number * CHUNK)
    late = [play | {"played_at": play["played_at"] - 3100} for play in fresh[:5]]
    visitor = [play | {"user": f"visitor{number}"} for play in fresh[:200:40]]
    forget = {"type": "forget", "user": f"visitor{number - 2}"}
    return [*fresh, *late, *fresh[-3:], *visitor, forget]


def kill_repeatedly(worker, send, kills, seed):
    """kill -9 a worker in turn at a random moment and during a checkpoint, while `send` feeds it.

    A chunk is sent again only if it was not acknowledged. The worker must log at debug level.
    Gives the number of messages and of kills that cut a checkpoint short.
    """
    dice, done, listening = random.Random(seed), threading.Event(), threading.Event()

    def feed():
        number = 0
        while not done.wait(0.02):
            if listening.is_set():
                with suppress(OSError, HTTPException):
                    send(chunk(number))
                    number += 1
                    # A worker that has requests to answer stretches its checkpoints out.
                    worker.call("/v1/recommendations", {"user": "user1"})
        return number, chunk(number)

    def in_checkpoint():
        return worker.log.count("Checkpoint started") > worker.log.count("Checkpoint written")

    cut_short = 0
    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            for kill in range(kills):
                worker.launch().wait_listening()
                listening.set()
                deadline = time.monotonic() + 120
                while kill % 2 and not in_checkpoint() and not feeding.done():
                    assert time.monotonic() < deadline, worker.log
                    time.sleep(0.002)
                time.sleep(dice.uniform(0, 0.02 if kill % 2 else 1))
                listening.clear()
                worker.kill()
                cut_short += in_checkpoint()
        finally:
            done.set()
        count, unacknowledged = feeding.result()
    worker.start()
    send(unacknowledged)
    messages = [message for number in range(count + 1) for message in chunk(number)]
    expect_state(worker, messages)
    return len(messages), cut_short


def expect_state(worker, messages):
    last = {"user": "last", "played_at": 1_700_000_000, "track_id": "t1"}
    after = worker.ok("/v1/plays", last)["after"]
    worker.wait_for(lambda: worker.call("/v1/recommendations", {"after": after})[0] == 200)
    expected = engine_after([*messages, last])
    assert worker.stats()["plays"] == expected.stats().plays
    assert worker.digest() == expected.digest()


def sit_out_outage(worker, broker, kafka, seconds):
    """Stop the broker of a ready and empty worker for a while, and check all that is promised."""
    before, after = plays(1000), plays(1000, 1000)

    async def through_outage():
        async with Client(broker.address, kafka, timeout=60) as client:
            await client.publish(before)
            assert (await client.recommend(user="user1")).tracks
            await asyncio.to_thread(broker.stop)
            back_at = time.monotonic() + seconds
            worker.wait_for(lambda: not worker.is_ready(), "the outage to show")
            assert "Waiting for Kafka" in worker.log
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

    asyncio.run(through_outage())
    publish(broker, kafka, after[500:])
    worker.wait_ready()
    expect_state(worker, before + after)
