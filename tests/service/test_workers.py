"""Several workers, several partitions, and requests that nobody waits for any more."""

import asyncio
import time

from confluent_kafka import Consumer
from msgspec.structs import replace

from tests.support.broker import wait_until
from tests.support.foreign import consume, create_topic, delete_topic, grow_topic, produce
from tests.support.traffic import engine_after, plays, publish
from topics import Client


def wait_for_more_requests(worker, count):
    worker.wait_for(lambda: worker.metric("segue_requests_total") > count, "a share of requests")


async def test_workers_come_and_go_under_load(new_worker, broker, kafka):
    workers = [new_worker(broker=broker.address, kafka=kafka) for _ in range(4)]
    first, second, third, late = workers
    sent, answers = [], []

    async def answering(*some):
        """Wait until each of these has answered requests since now."""
        for worker in some:
            count = await asyncio.to_thread(worker.metric, "segue_requests_total")
            await asyncio.to_thread(wait_for_more_requests, worker, count)

    async def load(client):
        while True:
            sent.extend(chunk := plays(50, len(sent)))
            after = await client.publish(chunk)
            for user in ("user1", "user2", "user3"):
                answers.append(asyncio.create_task(client.recommend(user=user, after=after)))
            await asyncio.sleep(0.05)

    for worker in workers[:3]:
        worker.launch()
    for worker in workers[:3]:
        worker.wait_ready()
    # The default timeout is the promise: any request that takes over 15 s raises.
    async with Client(broker.address, kafka) as client:
        loading = asyncio.create_task(load(client))
        await answering(first, second, third)
        late.launch()
        second.kill()
        await asyncio.to_thread(late.wait_ready)
        await answering(late, first, third)
        assert not loading.done()
        loading.cancel()
        await client.publish(sent[-50:])
        assert all(reply.tracks for reply in await asyncio.gather(*answers))

    expected = engine_after(sent)
    for worker in (first, third, late):
        worker.wait_for_plays(len(sent))
        assert worker.digest() == expected.digest()


def test_eight_partitions_and_more_added_later(new_worker, broker, kafka):
    kafka = replace(kafka, plays_partitions=8)
    old, new = plays(4000), plays(1000, 4000)
    after = publish(broker, kafka, old)
    assert len(after.split(",")) == 8
    worker = new_worker(broker=broker.address, kafka=kafka).start()
    assert worker.ok("/v1/recommendations", {"user": "user1", "after": after})["tracks"]

    grow_topic(broker, kafka.plays_topic, 9)
    produce(broker, kafka.plays_topic, *new, partition=8)
    worker.wait_for_plays(5000)
    assert worker.digest() == engine_after(old + new).digest()
    assert worker.metric("segue_duplicates_total") == 0


def test_a_worker_that_is_catching_up_takes_no_requests(new_worker, broker, kafka):
    """Only the log's last message leaves a track to recommend, so an early answer would show."""
    last = {"type": "track", "track_id": "declared", "artist": "Artist 0"}
    publish(broker, kafka, [*plays(100_000), last])
    create_topic(broker, kafka.requests_topic)
    produce(broker, kafka.requests_topic, {"id": "early", "recent": ["t1"]})
    settings = {"engine_declared_only": True, "request_expiry": 600}
    new_worker(broker=broker.address, kafka=kafka, **settings).start()
    [reply] = consume(broker, kafka.replies_topic, 1, lambda reply: reply["id"] == "early")
    assert [track["track_id"] for track in reply["tracks"]] == ["declared"]


def test_a_worker_that_its_group_turns_away_is_not_ready(new_worker, broker, kafka):
    create_topic(broker, kafka.requests_topic)
    stranger = Consumer(broker.options(group_id=kafka.group, partition_assignment_strategy="range"))
    stranger.subscribe([kafka.requests_topic])
    worker = new_worker(broker=broker.address, kafka=kafka)
    wait_until(lambda: stranger.poll(0.05) or stranger.assignment(), "the stranger to join")
    worker.launch().wait_listening()
    worker.wait_for(lambda: "InconsistentGroupProtocol" in str(worker.call("/ready")))
    assert not worker.is_ready()
    stranger.close()
    worker.wait_ready()
    produce(broker, kafka.requests_topic, {"id": "at last"})
    assert consume(broker, kafka.replies_topic, 1)[0]["id"] == "at last"

    delete_topic(broker, kafka.requests_topic)
    wait_until(lambda: kafka.requests_topic in broker.topics(), "the worker to make it again")
    produce(broker, kafka.requests_topic, {"id": "anew"})
    assert consume(broker, kafka.replies_topic, 2)[1]["id"] == "anew"


def test_requests_that_outlast_a_stall_expire_unanswered(new_worker, broker, kafka):
    worker = new_worker(broker=broker.address, kafka=kafka, request_expiry=3).start()
    produce(broker, kafka.requests_topic, {"id": "before"})
    consume(broker, kafka.replies_topic, 1)

    worker.freeze()
    produce(broker, kafka.requests_topic, *[{"id": "stale"}] * 1000)
    time.sleep(3.1)
    worker.thaw()
    produce(broker, kafka.requests_topic, {"id": "after"})
    assert [reply["id"] for reply in consume(broker, kafka.replies_topic, 2)] == ["before", "after"]
    assert worker.metric("segue_requests_expired_total") == 1000
