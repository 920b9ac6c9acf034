"""Sharded workers' state: what each holds, and how Kafka moves it and keeps it."""

import secrets
import subprocess
from contextlib import closing

import pytest
from aiokafka.errors import ProducerFenced

from streamer.shards.fenced_writer import fenced_writer
from tests.support.broker import wait_until
from tests.support.deployment import Deployment
from tests.support.foreign import configure_topic, create_topic, stored_values
from tests.support.traffic import START, plays
from topics.cluster import Cluster
from topics.positions import token_of

LISTENERS = 400
USERS = [f"user{number}" for number in range(LISTENERS)]
# Compression cannot hide it.
NAME = secrets.token_hex(12)
FACTS = [
    {"type": "track", "track_id": "t1", "artist": "Artist 0", "tags": ["calm"]},
    {"type": "playlist", "id": "mix", "user": "user1", "tracks": ["t1", "t2", "t3"]},
    {"type": "follow", "user": "user1", "friend": "user2"},
    *({"type": "ban", "user": user, "artist": "Artist 1"} for user in USERS[::7]),
    *({"type": "love", "user": user, "track_id": "t9"} for user in [*USERS[::5], NAME]),
]


def stretch(number, count=4000):
    return plays(count, number * count, LISTENERS)


def plays_of_name(messages):
    return [play | {"user": NAME} for play in messages[::LISTENERS]]


def files_with_name(folder):
    found = subprocess.run(["grep", "-rls", NAME, folder], capture_output=True, text=True)
    return found.stdout.split()


def test_four_workers_equal_one_engine_and_outlive_the_log(new_worker, broker, kafka):
    cluster = Deployment(new_worker, broker, kafka)
    cluster.publish([*FACTS, *stretch(1), *plays_of_name(stretch(1))])
    for _ in range(4):
        cluster.join()
    cluster.shares()
    # Late plays, plays that are sent again, and a second of plays that no one record can hold.
    crowded = [
        {"user": "user7", "played_at": START, "track_id": f"{it}", "uri": f"{it}" + "音" * 1000}
        for it in range(400)
    ]
    cluster.publish([*stretch(2), *stretch(0), *stretch(1)[:500], *crowded])
    cluster.assert_same_lists([*USERS[:150], NAME])
    cluster.wait_for_release()
    shares = [worker.stats()["held_users"] for worker in cluster.workers]
    assert sum(shares) == LISTENERS + 1 and max(shares) <= 0.35 * LISTENERS
    owner = cluster.owner_of(NAME)
    for _ in range(2):
        owner.ok("/v1/recommendations", {"user": NAME})
    assert 0 < owner.metric("segue_cache_hit_rate") < 1
    assert owner.metric("segue_horizon_seconds") == cluster.engine.state.horizon > 0

    # It may have plays of theirs to write when it wakes, long after another owner's tombstones.
    paused = cluster.owner_of(NAME)
    cluster.publish(plays_of_name(stretch(0)))
    paused.wait_for_position(token_of(cluster.ends))
    paused.freeze()
    cluster.workers.remove(paused)
    cluster.forget(NAME)
    cluster.publish(stretch(3))
    cluster.shares()
    cluster.wait_for_snapshot()
    paused.thaw()
    cluster.workers.append(paused)
    cluster.assert_same_export(paused)
    cluster.shares()
    cluster.assert_same_lists([*USERS[150:250], NAME])
    for worker in cluster.workers:
        wait_until(lambda it=worker: not files_with_name(it.data), "the name to leave the files")

    def has_name(topic):
        return any(NAME.encode() in value for value in stored_values(broker, topic))

    for topic in kafka.compacted_topics:
        assert has_name(topic)
        configure_topic(broker, topic, "max.compaction.lag.ms", "1")
    cluster.publish(stretch(4, 400))
    cluster.wait_for_snapshot()
    for topic in kafka.compacted_topics:
        wait_until(lambda it=topic: not has_name(it), f"the name to leave {topic}")

    for worker in cluster.workers:
        worker.kill()
    cluster.workers = []
    cluster.delete_log()
    cluster.publish(stretch(4))
    cluster.join(), cluster.join()
    cluster.shares()
    cluster.assert_same_lists([*USERS[250:], NAME])
    cluster.assert_same_export(cluster.workers[0])


async def test_a_former_owner_cannot_write_over_a_tombstone(broker, kafka):
    create_topic(broker, topic := kafka.listeners_topic, cleanup_policy="compact")
    with closing(Cluster(broker.address, kafka)) as cluster:
        async with fenced_writer(cluster, topic) as former:
            assert await former.commit((topic, 0, [(b"ana", b"before")])) == 1
            async with fenced_writer(cluster, topic) as owner:
                await owner.commit((topic, 0, [(b"ana", None)]))
            with pytest.raises(ProducerFenced):
                await former.commit((topic, 0, [(b"ana", b"after")]))
    assert stored_values(broker, topic) == [b"before"]
