"""Sharded workers: passing requests on, and turning away a worker that differs."""

import json
from contextlib import closing
from urllib.parse import quote

import pytest
from confluent_kafka import Consumer, TopicPartition
from msgspec.structs import replace

from scoring.engine import Engine
from scoring.settings import EngineSettings
from state.facts.batch import batch_of
from state.past.keys import listener_key, shard_of
from state.settings import TableSettings
from streamer.kafka import terms
from streamer.kafka.shard_topics import ensure_shard_topics
from streamer.settings import InvalidSettings, Settings
from streamer.tokens import TokenFile
from tests.support.broker import wait_until
from tests.support.foreign import consume, create_topic, produce
from tests.support.http import call
from tests.support.traffic import START, plays, publish
from topics.client_errors import BrokerRefusal
from topics.cluster import Cluster
from topics.requests import Request, to_json
from topics.validation import check_message

SHARDS, WINDOW = 4, 400
USERS = [f"user{number}" for number in range(12)]


def test_requests_reach_their_shard_and_outlive_its_owner(new_worker, broker, kafka, tmp_path):
    kafka = replace(kafka, shards=SHARDS, request_partitions=2)
    same = {"broker": broker.address, "kafka": kafka, "tokens": tmp_path / "tokens"}
    same |= {"engine_tables_window_plays": WINDOW, "quota_plays": 100}
    first, second = (new_worker("--sharded", after_timeout=60, **same).launch() for _ in range(2))
    after = publish(broker, kafka, log := plays(1200, users=len(USERS)))
    for worker in first, second:
        worker.wait_ready()
    for worker in first, second:
        worker.wait_for(lambda it=worker: it.metric("segue_shards_held") == SHARDS / 2)
    odd = new_worker("--sharded", engine_tables_session_gap=60, **same).launch()

    engine = Engine(EngineSettings(tables=TableSettings(window_plays=WINDOW)))
    engine.apply(batch_of([check_message(play, 2 * START) for play in log]))
    assert engine.state.horizon > log[0]["played_at"]
    asked = [{"id": user, "user": user, "at": 2 * START, "after": after} for user in USERS]
    expected = {it["id"]: json.loads(to_json(engine.recommend(Request(**it)))) for it in asked}
    for worker in first, second:
        assert {it["id"]: worker.ok("/v1/recommendations", it) for it in asked} == expected
    passed = [worker.metric("segue_requests_passed_on_total") for worker in (first, second)]
    assert all(passed) and sum(passed) == len(USERS)
    assert {shard_of(listener_key(user), SHARDS) for user in USERS} == set(range(SHARDS))

    token = TokenFile(same["tokens"]).create("user0")
    own = {it["track_id"] for it in log if it["user"] == "user0"}
    latest = log[-len(USERS)]
    for worker in first, second:
        assert worker.ok("/v1/profile?user=user0") == json.loads(to_json(engine.profile("user0")))
        assert worker.call("/v1/profile?user=nobody")[0] == 404
        assert worker.call("/v1/recommendations", {"user": "user0", "model": "none"})[0] == 400
        tracks = call(worker, "/v1/recommendations", {"n": 1000}, token).json["tracks"]
        assert tracks and {it["track_id"] for it in tracks} <= own
        found = call(worker, f"/v1/search?artist={quote(latest['artist'])}", token=token).json
        assert latest["track_id"] in [it["track_id"] for it in found["tracks"]]
        refusal = call(worker, "/v1/plays", plays(1, 1200, len(USERS)), token).json
        assert refusal["error"]["code"] == "over_quota"

    # Some wait for a play, between others that are answered and committed.
    produce(broker, kafka.passed_topic, b"not a question", None)
    for partition in 0, 1:
        waiting = [{"id": f"{partition} {it}", "user": it, "after": "0:1201"} for it in USERS]
        produce(broker, kafka.requests_topic, *asked, *waiting, *asked, partition=partition)
    replies = consume(broker, kafka.replies_topic, 4 * len(USERS))
    assert all(reply == expected[reply["id"]] for reply in replies)
    with closing(Consumer(broker.options(group_id=kafka.group))) as watcher:
        places = [TopicPartition(kafka.requests_topic, partition) for partition in (0, 1)]
        wait_until(lambda: all(it.offset >= len(USERS) for it in watcher.committed(places)))
    second.kill()
    first.wait_for(lambda: first.metric("segue_shards_held") == SHARDS)
    publish(broker, kafka, plays(1, 1200))
    unanswered = {f"{partition} {user}" for partition in (0, 1) for user in USERS}

    def is_first_answer(reply):
        return reply["id"] in unanswered and not unanswered.remove(reply["id"])

    late = consume(broker, kafka.replies_topic, len(unanswered), is_first_answer)
    assert all(reply["tracks"] and "partial" not in reply for reply in late)

    assert "session_gap = 1800, where this one has 60" in odd.refusal()
    first.stop()
    assert "ERROR" not in first.log and "WARNING" not in first.log


@pytest.mark.parametrize(
    ("theirs", "ours", "cause"),
    [
        ({}, {"sharded": True}, "sharded = false, where this one has true"),
        ({"sharded": True}, {}, "sharded = true, where this one has false"),
        ({"sharded": True}, {"sharded": True, "shards": 8}, "shards = 24, where this one has 8"),
    ],
)
async def test_differences_are_named(kafka, monkeypatch, theirs, ours, cause):
    def terms_of(sharded=False, shards=24):
        return terms.Terms(
            Settings(broker="b:1", sharded=sharded, kafka=replace(kafka, shards=shards))
        )

    async def describe_group():
        return terms_of(**theirs).name, clients

    monkeypatch.setattr(terms, "_LINGER_SECONDS", 0)
    cluster, clients = Cluster("b:1", kafka), {"segue"}
    cluster.describe_group = describe_group
    with pytest.raises(InvalidSettings, match=cause):
        await terms_of(**ours).check(cluster)
    clients = set()
    await terms_of(**ours).check(cluster)


def test_an_upgrade_rolls_past_workers_of_the_last_version(new_worker, broker, kafka):
    create_topic(broker, kafka.requests_topic)
    as_before = {"client_id": "segue", "partition_assignment_strategy": "roundrobin"}
    older = Consumer(broker.options(group_id=kafka.group, **as_before))
    older.subscribe([kafka.requests_topic])
    wait_until(lambda: older.poll(0.05) or older.assignment(), "the older worker to join")
    new_worker(broker=broker.address, kafka=kafka).start()
    older.close()
    produce(broker, kafka.requests_topic, {"id": "taken over"})
    assert consume(broker, kafka.replies_topic, 1)[0]["id"] == "taken over"


@pytest.mark.parametrize(
    ("topic", "partitions", "policy", "cause"),
    [
        ("listeners_topic", 3, "compact", "has 3 partitions, .* shards = 2"),
        ("listeners_topic", 2, "delete", "give it cleanup.policy=compact"),
        ("window_topic", 1, "compact,delete", "give it cleanup.policy=compact"),
    ],
)
async def test_a_wrong_topic_is_refused(broker, kafka, topic, partitions, policy, cause):
    create_topic(broker, getattr(kafka, topic), partitions, cleanup_policy=policy)
    with (
        closing(Cluster(broker.address, replace(kafka, shards=2))) as cluster,
        pytest.raises(BrokerRefusal, match=cause),
    ):
        await ensure_shard_topics(cluster)
