"""Three brokers that create topics unasked, and refuse a group's usual session timeout."""

import asyncio
from contextlib import ExitStack

from confluent_kafka.admin import NewTopic

from tests.support.broker import Broker, wait_until
from tests.support.foreign import consume, create_topic, delete_topic, produce
from tests.support.traffic import engine_after, plays
from topics import Client

PROPERTIES = [
    "auto.create.topics.enable=true",
    "group.min.session.timeout.ms=10000",
    "offsets.topic.replication.factor=3",
    "broker.heartbeat.interval.ms=300",
    "broker.session.timeout.ms=3000",
]


async def test_a_worker_and_a_client_outlive_their_brokers(new_worker, kafka, tmp_path):
    with ExitStack() as exits:
        first = exits.enter_context(Broker(tmp_path / "first", *PROPERTIES))
        # A group has no coordinator until there are brokers for three copies of its offsets.
        early = new_worker(broker=first.address, kafka=kafka.under("early")).launch()
        early.wait_listening().wait_for(lambda: "no coordinator" in str(early.call("/ready")))

        named, third = (Broker(tmp_path / name, *PROPERTIES, join=first) for name in "23")
        assert not early.is_ready()
        for broker in named, third:
            broker.launch()
            exits.push(broker)
        admin = first.admin()
        wait_until(lambda: len(admin.list_topics(timeout=30).brokers) == 3, "three brokers")
        early.wait_ready()
        leave_a_deleted_reply_topic_alone(early, first, kafka.under("early"))
        early.kill()

        # The named broker leads a partition of every topic.
        replicas = [[named.port, third.port, 1], [third.port, 1, named.port]]
        config = {"message.timestamp.type": "LogAppendTime"}
        topics = [NewTopic(n, 2, replica_assignment=replicas, config=config) for n in kafka.topics]
        for creation in admin.create_topics(topics).values():
            creation.result()
        worker = new_worker(broker=named.address, kafka=kafka).start()
        await lose_brokers(worker, named, third, kafka)
        first.kill()
        worker.stop()
    assert "Traceback" not in worker.log and "ERROR" not in worker.log


def leave_a_deleted_reply_topic_alone(worker, broker, kafka):
    gone = f"{kafka.replies_topic}.gone"
    create_topic(broker, gone)
    produce(broker, kafka.requests_topic, {"id": "first", "reply_to": gone})
    assert consume(broker, gone, 1)[0]["id"] == "first"
    delete_topic(broker, gone)

    def is_dropped():
        produce(broker, kafka.requests_topic, {"reply_to": gone})
        assert worker.metric("segue_requests_total") < 100, "the replies have somewhere to go"
        return worker.metric("segue_replies_undelivered_total")

    worker.wait_for(is_dropped)
    assert gone not in broker.topics()


async def lose_brokers(worker, named, third, kafka):
    """One is killed and one leaves. The idle client and the worker have yet to publish."""
    sent = plays(900)
    async with (
        Client(named.address, kafka, timeout=60) as busy,
        Client(named.address, kafka, timeout=60) as idle,
    ):
        assert (await busy.recommend(after=await busy.publish(sent[:300]))).tracks
        named.kill()
        for client, some in (busy, sent[300:400]), (idle, sent[400:500]):
            assert (await client.recommend(after=await client.publish(some))).tracks
        worker.wait_ready().ok("/v1/plays", sent[500:600])
        produce(third, kafka.plays_topic, b"not a play")
        assert consume(third, kafka.rejected_topic, 1)[0]["message"] == "not a play"

        await asyncio.to_thread(third.stop)
        assert (await busy.recommend(after=await busy.publish(sent[600:]))).tracks
    worker.wait_ready().wait_for_plays(len(sent))
    assert worker.digest() == engine_after(sent).digest()
