"""From serving variants to their report, embedded and on Kafka."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from replay.ranker.fitting import random_weights
from scoring.hybrid.weights import save_weights
from streamer import Recommender
from tests.support.foreign import consume
from tests.support.histories import listening
from tests.support.http import facts_of
from tests.support.worker import environment
from topics import Client

CONFIG = """
[variants.control]
share = 0.5
[variants.other]
share = 0.5
model = "knn"
"""
USERS = [f"user{number}" for number in range(20)]


def listen(worker):
    """Those who get `other` play its first track, and the rest skip theirs."""
    worker.ok("/v1/plays", listening(0, users=20, sessions=2))
    replies = {user: worker.ok("/v1/recommendations", {"user": user}) for user in USERS}
    worker.ok("/v1/recommendations", {"user": "user0", "id": "page-trial", "n": 3})
    plays = [
        {"user": user, "played_at": time.time(), "track_id": reply["tracks"][0]["track_id"]}
        | {"list_id": reply["list_id"], "skipped": reply["variant"] != "other"}
        for user, reply in replies.items()
    ]
    worker.ok("/v1/plays", plays)
    return replies


def check_report(segue, flags, listeners):
    report = segue(f"experiment --config segue.toml --json {flags}").json()
    control, other = report["variants"].values()
    assert report["by_list_id"] and control["lists"] + other["lists"] == listeners
    assert [it["mean"] for it in other["measures"].values()] == [1, 0, 1]
    assert [it["mean"] for it in control["measures"].values()] == [0, 1, 0]


def test_embedded_lists_go_to_a_file_that_forget_covers(segue, new_worker):
    Path("segue.toml").write_text(f"log_served = true\n{CONFIG}")
    worker = new_worker("--config=segue.toml").start()
    log, replies = worker.data / "served.jsonl", listen(worker)
    worker.wait_for(lambda: log.exists() and log.read_text().count("\n") == 20)
    assert log.stat().st_mode & 0o777 == 0o600
    assert facts_of(worker, "user3")[-1]["list_id"] == replies["user3"]["list_id"]
    check_report(segue, f"--data {worker.data}", 20)
    assert "▲" in segue(f"experiment --data {worker.data}").out.splitlines()[6]
    worker.ok("/v1/plays", {"type": "forget", "user": "user3"})
    worker.wait_for(lambda: '"user3"' not in log.read_text())
    worker.ok("/v1/plays", {"type": "forget", "user": "user4"})
    worker.kill()
    with log.open("a") as file:
        file.write('{"list_id":"cut","user":"user5')
    assert segue(f"forget user5 --yes --data {worker.data}").status == 0
    assert {json.loads(it)["user"] for it in log.read_text().splitlines()} == {
        *USERS[:3],
        *USERS[6:],
    }
    check_report(segue, f"--data {worker.data}", 17)
    assert "set log_served" in segue("experiment").refusal()


async def test_on_kafka_they_go_to_a_topic(segue, new_worker, broker, kafka, monkeypatch):
    Path("segue.toml").write_text(CONFIG)
    kafka = replace(kafka, served_topic=f"{kafka.group}.served", plays_partitions=3)
    worker = new_worker("--config=segue.toml", broker=broker.address, kafka=kafka).start()
    replies = listen(worker)
    async with Client(broker.address, kafka) as client:
        reply = await client.recommend(user="user3", variant="other", n=2, max_per_artist=1)
        await client.publish({"type": "forget", "user": "user3"})
    assert (reply.model, reply.variant) == ("knn", "other")
    *logged, last = consume(broker, kafka.served_topic, 21)
    assert {it["user"]: it["list_id"] for it in logged} == {
        user: it["list_id"] for user, it in replies.items()
    }
    assert (last["list_id"], last["tracks"]) == (
        reply.list_id,
        [it.track_id for it in reply.tracks],
    )
    for name, value in environment(kafka).items():
        monkeypatch.setenv(name, value)
    with ThreadPoolExecutor() as thread:
        thread.submit(check_report, segue, f"--broker {broker.address}", 19).result()


def test_a_recommender_logs_and_a_plays_list_outlasts_the_window(segue):
    with Recommender("data", {"tables": {"window_plays": 20}}, log_served=True) as recommender:
        recommender.add(listening(0, sessions=1))
        [reply, _] = recommender.recommend_many([{"user": "user1", "at": 10**9}, {"user": "user2"}])
        play = {"user": "user1", "played_at": 10**9 + 5, "track_id": reply.tracks[0].track_id}
        recommender.add([play, play | {"list_id": reply.list_id, "session": "s"}])
        recommender.add(play | {"played_at": 10**9 + 500, "list_id": "the player's own"})
        recommender.forget("user2")
        recommender.export("all.jsonl")
    named = [
        it for it in map(json.loads, Path("all.jsonl").read_text().splitlines()) if "list_id" in it
    ]
    assert [(it["played_at"], it["list_id"]) for it in named] == [(10**9 + 5, reply.list_id)]
    assert "user2" not in Path("data/served.jsonl").read_text()
    [figures] = (
        segue("experiment all.jsonl --served data/served.jsonl --json").json()["variants"].values()
    )
    assert figures["measures"]["listens"]["mean"] == 1


def test_new_weights_go_live_with_no_request_lost(segue, new_worker):
    def train(seed):
        save_weights(random_weights(np.random.default_rng(seed)), "", Path("ranker.json"))

    def answer(_=None):
        return worker.ok("/v1/recommendations", {"user": "user1", "at": 0})["list_id"]

    train(0)
    Path("segue.toml").write_text('[engine]\nranker = "ranker.json"')
    worker = new_worker("--config=segue.toml").start()
    worker.ok("/v1/plays", listening(0))
    old = answer()
    train(1)
    with ThreadPoolExecutor(2) as threads:
        answers = threads.map(answer, range(300))
        assert segue(f"reload --data {worker.data}").out == "Reloaded.\n"
        assert set(answers) <= {old, new := answer()} and old != new
    for wrong in "[engine]\nranker = 'none'", "[engine.tables]\nsession_gap = 7", "[":
        Path("segue.toml").write_text(wrong)
        assert "nothing was changed" in segue(f"reload --data {worker.data}").refusal()
        assert answer() == new
    assert "no worker" in segue("reload").refusal()
