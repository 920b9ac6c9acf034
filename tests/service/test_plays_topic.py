"""Plays topics on which workers would lose plays, or disagree."""

from types import SimpleNamespace

import pytest

from streamer.kafka.plays_topic import PlaysTopicCheck
from tests.service.raw_batches import APPEND_TIME, batch, record
from tests.support.foreign import configure_topic, create_topic, grow_topic, produce
from tests.support.traffic import plays
from topics.client_errors import BrokerRefusal
from topics.cluster import Topic
from topics.fetched import Fetched
from topics.settings import KafkaSettings


def test_partitions_need_append_times_and_compaction_is_refused(new_worker, broker, kafka):
    topic = kafka.plays_topic
    create_topic(broker, topic)
    produce(broker, topic, *plays(10))
    worker = new_worker(broker=broker.address, kafka=kafka).start()
    assert worker.stats()["plays"] == 10
    grow_topic(broker, topic, 2)
    assert "Give it message.timestamp.type=LogAppendTime" in worker.refusal()
    assert "has 2 partitions" in worker.launch().refusal()

    configure_topic(broker, topic, "message.timestamp.type", "LogAppendTime")
    produce(broker, topic, *plays(10, 10), partition=1)
    worker = new_worker(broker=broker.address, kafka=kafka).start()
    assert worker.stats()["plays"] == 20
    configure_topic(broker, topic, "cleanup.policy", "compact,delete")
    assert "Give it cleanup.policy=delete" in worker.refusal()


async def check_without_config(partitions):
    async def hidden(*_):
        return None

    check = PlaysTopicCheck(SimpleNamespace(settings=KafkaSettings(), config_of=hidden))
    await check.topic(Topic("id", [None] * partitions))
    return check


async def test_there_is_a_limit_on_partitions():
    await check_without_config(1024)
    with pytest.raises(BrokerRefusal, match="1,025 partitions, and the limit is 1,024"):
        await check_without_config(1025)


@pytest.mark.parametrize(
    ("partitions", "sound", "wrong", "fix"),
    [
        (2, {"flags": APPEND_TIME}, {}, "LogAppendTime"),
        (1, {}, {"span": 2}, "cleanup.policy=delete"),
        (1, {}, {"base": 1}, "cleanup.policy=delete"),
    ],
)
async def test_records_stand_in_for_a_hidden_configuration(partitions, sound, wrong, fix):
    check = await check_without_config(partitions)
    check.records(Fetched(0, batch([record(0, b"")], **sound), [], 0))
    with pytest.raises(BrokerRefusal, match=fix):
        check.records(Fetched(0, batch([record(0, b"")], **wrong), [], 0))
