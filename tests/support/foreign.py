"""Speaking to a worker with a Kafka client that is not Segue's."""

import json
import time
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

from tests.support.broker import wait_until


def produce(broker, topic, *values, partition=0, **options):
    """Send dicts as JSON, and anything else as it is."""
    producer = Producer(broker.options(message_max_bytes=2_000_000, **options))
    for value in values:
        data = json.dumps(value) if isinstance(value, dict) else value
        producer.produce(topic, data, partition=partition)
    assert producer.flush(60) == 0


def consume(broker, topic, count, where=lambda message: True):
    """The first `count` messages of a topic that pass a test, parsed."""
    consumer = Consumer(
        broker.options(group_id="unused", enable_auto_commit=False, fetch_wait_max_ms=50)
    )
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    messages, deadline = [], time.monotonic() + 120
    try:
        while len(messages) < count:
            assert time.monotonic() < deadline, f"{topic} has only {len(messages)} such messages"
            record = consumer.poll(0.1)
            if record is not None and where(message := json.loads(record.value())):
                messages.append(message)
    finally:
        consumer.close()
    return messages


def stored_values(broker, topic):
    """Of every record that the broker still has, aborted ones included."""
    options = {"isolation_level": "read_uncommitted", "enable_partition_eof": True}
    consumer = Consumer(broker.options(group_id="unused", fetch_wait_max_ms=10, **options))
    unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, it, OFFSET_BEGINNING) for it in unread])
    values = []
    with closing(consumer):
        while unread:
            if (record := consumer.poll(60)).error():
                unread.discard(record.partition())
            elif record.value():
                values.append(record.value())
    return values


def create_topic(broker, name, partitions=1, **config):
    admin = broker.admin()
    config = {key.replace("_", "."): value for key, value in config.items()}
    admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
    wait_until(lambda: name in broker.topics())


def configure_topic(broker, name, key, value):
    admin = broker.admin()
    entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", name, incremental_configs=[entry])
    admin.incremental_alter_configs([resource])[resource].result()


def grow_topic(broker, name, partitions):
    admin = broker.admin()
    admin.create_partitions([NewPartitions(name, partitions)])[name].result()


def delete_topic(broker, name):
    admin = broker.admin()
    admin.delete_topics([name])[name].result()


def delete_records(broker, topic, before, partition=0):
    """What retention does."""
    admin = broker.admin()
    for deletion in admin.delete_records([TopicPartition(topic, partition, before)]).values():
        deletion.result()
