"""Killing, adding and stopping sharded workers, under plays and requests."""

import asyncio
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

from tests.support.traffic import START, plays
from topics import Client

LISTENERS = 200
CHUNK = 200
ANSWER_SECONDS = 15


@dataclass
class Traffic:
    chunks: int = 0
    # For each request: when it was sent and answered, and whether the reply was partial.
    requests: list[tuple[float, float, bool]] = field(default_factory=list)


def chunk(number):
    """Plays, some of them late or repeated, and a visitor's, of which the first is late too."""
    fresh = plays(CHUNK, number * CHUNK, LISTENERS)
    late = [play | {"played_at": START - 100 * (number + 1)} for play in fresh[number % 20 :: 20]]
    again = plays(CHUNK, number // 2 * CHUNK, LISTENERS)[:5]
    visitor = [play | {"user": f"visitor{number}"} for play in (late[0], fresh[0])]
    return [*fresh, *late, *again, *visitor]


@contextmanager
def traffic_on(cluster, chunk_seconds):
    """Each visitor is forgotten 15 chunks after their plays."""
    traffic, done = Traffic(), threading.Event()

    def feed():
        while not done.wait(chunk_seconds):
            cluster.publish(chunk(traffic.chunks))
            if traffic.chunks >= 15:
                cluster.forget(f"visitor{traffic.chunks - 15}")
            traffic.chunks += 1

    async def ask(client, user):
        sent = time.monotonic()
        reply = await client.recommend(user=user)
        traffic.requests.append((sent, time.monotonic(), reply.partial))

    async def keep_asking():
        dice = random.Random(0)
        client = Client(cluster.broker.address, cluster.kafka, timeout=ANSWER_SECONDS)
        async with client, asyncio.TaskGroup() as asking:
            while not done.is_set():
                asking.create_task(ask(client, f"user{dice.randrange(LISTENERS)}"))
                await asyncio.sleep(0.05)

    with ThreadPoolExecutor(2) as pool:
        running = pool.submit(feed), pool.submit(asyncio.run, keep_asking())
        try:
            yield traffic
        finally:
            done.set()
        for each in running:
            each.result()


def disturb(cluster, fault, gone, dice):
    """`gone` has the workers that are not running. Half of those who join have a folder."""
    if fault == "join":
        worker = cluster.join(gone.pop(0) if gone and dice.random() < 0.5 else None)
        worker.wait_ready()
        return
    gone.append(worker := cluster.workers.pop(dice.randrange(len(cluster.workers))))
    worker.kill() if fault == "kill" else worker.stop()


def faults(count, dice):
    """In fours, each with a kill and a stop, so at most two workers are missing or extra."""
    fours = [dice.sample(["kill", "stop", "join", "join"], 4) for _ in range(count // 4)]
    return [*chain(*fours), *["join", "kill", "stop"][: count % 4]]


def assert_fewest_moved(before, after):
    """No shard moves between two workers that stay."""
    staying = before.keys() & after.keys()
    if after.keys() - staying:
        assert all(after[it] <= before[it] for it in staying)
    else:
        assert all(after[it] >= before[it] for it in staying)
