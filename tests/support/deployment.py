"""Sharded workers with a small window, beside one engine that is given the same messages."""

import json
import time
from collections import Counter

from confluent_kafka import Producer
from msgspec.structs import replace

from replay.writing import json_lines
from scoring.engine import Engine
from state.facts.batch import messages_of
from state.past.keys import listener_key, shard_of
from tests.support.broker import wait_until
from tests.support.engines import NOW, feed, settings_of
from tests.support.foreign import create_topic, delete_records
from topics.positions import token_of
from topics.requests import to_json
from topics.validation import check_request

PARTITIONS = 3


class Deployment:
    def __init__(self, new_worker, broker, kafka, shards=24, window_plays=1500):
        self.broker, self.kafka = broker, replace(kafka, shards=shards)
        self._new_worker = new_worker
        self.workers = []
        self.engine = Engine(settings_of(tables={"window_plays": window_plays}))
        create_topic(broker, kafka.plays_topic, PARTITIONS, message_timestamp_type="LogAppendTime")
        self._producer = Producer(broker.options(sticky_partitioning_linger_ms=0))
        self.ends = {}

    def new_worker(self, *flags, **settings):
        same = {"broker": self.broker.address, "kafka": self.kafka, "log_level": "debug"}
        window = self.engine.settings.tables.window_plays
        return self._new_worker(*flags, engine_tables_window_plays=window, **same, **settings)

    def join(self, worker=None):
        """Launch a worker again, or a new one with an empty folder."""
        self.workers.append(worker or self.new_worker("--sharded"))
        return self.workers[-1].launch()

    def publish(self, messages):
        """With no keys, so that each listener's messages are on every partition."""

        def note(error, record):
            assert error is None
            self.ends[record.partition()] = record.offset() + 1

        for message in messages:
            self._producer.produce(self.kafka.plays_topic, json.dumps(message), on_delivery=note)
        assert self._producer.flush(60) == 0
        # The next call's messages are then later than these, on any partition.
        time.sleep(0.002)
        feed(self.engine, messages)

    def forget(self, user):
        self.publish([{"type": "forget", "user": user}])

    def delete_log(self):
        for partition, end in self.ends.items():
            delete_records(self.broker, self.kafka.plays_topic, end, partition)

    def shares(self):
        """Wait until the workers have shared the shards evenly and read them. Gives each one's."""

        def settled():
            shares = {it: _assignment(it) for it in self.workers}
            sizes = list(map(len, shares.values()))
            dealt = sorted(shard for share in shares.values() for shard in share)
            is_even = dealt == list(range(self.kafka.shards)) and max(sizes) - min(sizes) <= 1
            return is_even and all(shares[it] <= held(it) for it in self.workers) and shares

        for worker in self.workers:
            worker.wait_ready()
        return wait_until(settled, "the shards to settle", pause=0.1)

    def wait_for_release(self):
        for worker, share in self.shares().items():
            worker.wait_for(lambda it=worker, own=share: held(it) == own, "shards to be released")

    def wait_for_snapshot(self):
        """Until the published snapshot has all the log."""
        worker = self.workers[0]
        total = sum(self.ends.values())
        worker.wait_for(lambda: worker.metric("segue_snapshot_offset") == total, "a snapshot")

    def owner_of(self, user):
        shard = shard_of(listener_key(user), self.kafka.shards)
        return next(worker for worker, share in self.shares().items() if shard in share)

    def assert_same_lists(self, users, **fields):
        """Each is asked of the next worker in turn. Equal replies are not `partial`."""
        for turn, user in enumerate(users):
            asked = {"user": user, "at": NOW, **fields}
            expected = json.loads(to_json(self.engine.recommend(check_request(asked, NOW))))
            worker = self.workers[turn % len(self.workers)]
            asked["after"] = token_of(self.ends)
            assert worker.ok("/v1/recommendations", asked) == expected, asked

    def assert_same_export(self, worker):
        worker.wait_for_position(token_of(self.ends))
        messages = (message for batch in self.engine.export() for message in messages_of(batch))
        expected = Counter(b"".join(json_lines(messages)).decode().splitlines())
        found = Counter(worker.ok("/v1/export").splitlines())
        assert (found - expected, expected - found) == (Counter(), Counter())


def held(worker):
    assert worker.process.poll() is None, worker.log
    return set(worker.stats()["held_shards"])


def _assignment(worker):
    path = worker.data / "last-shards"
    return set(path.read_bytes()) if path.exists() else set()
