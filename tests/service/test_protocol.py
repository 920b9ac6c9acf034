"""What goes over the topics, against one worker."""

import asyncio
import secrets
import subprocess
import sys
import time

import pytest
from confluent_kafka.admin import ConfigResource

from tests.support.foreign import consume, create_topic, delete_topic, produce
from tests.support.traffic import engine_after, plays, publish
from tests.support.worker import Worker, environment
from topics import Client, limits
from topics.client_errors import BrokerRefusal, TimedOut, Unavailable
from topics.errors import InvalidMessage, InvalidRequest
from topics.settings import KafkaSettings

HISTORY = plays(3000)


@pytest.fixture(scope="module")
def names():
    return KafkaSettings().under(f"protocol-{secrets.token_hex(4)}")


@pytest.fixture(scope="module")
def worker(broker, names, tmp_path_factory):
    # No worker has run yet, so the client makes the topic.
    publish(broker, names, HISTORY)
    folder = tmp_path_factory.mktemp("protocol") / "worker"
    worker = Worker(folder, broker=broker.address, kafka=names, after_timeout=1)
    try:
        worker.start()
        worker.first_digest = worker.digest()
        yield worker
    finally:
        worker.kill()


@pytest.fixture
async def client(broker, names, worker):
    async with Client(broker.address, names, timeout=60) as client:
        yield client


def play(user, track, seconds_ago=0):
    return {"user": user, "track_id": track, "played_at": int(time.time()) - seconds_ago}


def reply_to(broker, topic, request_id):
    return consume(broker, topic, 1, lambda reply: reply["id"] == request_id)[0]


def test_a_ready_worker_has_the_whole_topic(worker):
    assert worker.first_digest == engine_after(HISTORY).digest()


def test_the_plays_topic_keeps_everything(broker, names, worker):
    admin = broker.admin()
    [config] = admin.describe_configs([ConfigResource("topic", names.plays_topic)]).values()
    assert config.result()["retention.ms"].value == "-1"
    assert config.result()["flush.messages"].value == "1"
    assert config.result()["message.timestamp.type"].value == "LogAppendTime"


async def test_replies_reach_their_own_requests(client):
    asking = [client.recommend(id=n, recent=["t1"], n=n) for n in range(1, 60)]
    replies = await asyncio.gather(*asking)
    assert [(reply.id, len(reply.tracks)) for reply in replies] == [(n, n) for n in range(1, 60)]


async def test_kafka_and_http_give_one_answer(client, worker):
    request = {"user": "user3", "at": HISTORY[-1]["played_at"], "n": 30}
    over_kafka = [
        (track.track_id, track.score) for track in (await client.recommend(request)).tracks
    ]
    over_http = worker.ok("/v1/recommendations", request)["tracks"]
    assert len(over_kafka) == 30
    assert over_kafka == [(track["track_id"], track["score"]) for track in over_http]


async def test_an_answer_has_seen_the_play_before_it(client):
    """The track just played is never recommended, so a stale answer would show."""
    top = (await client.recommend(user="eager")).tracks[0].track_id
    for step in range(20):
        await client.publish(play("eager", top, seconds_ago=1200 - 60 * step))
        tracks = [track.track_id for track in (await client.recommend(user="eager")).tracks]
        assert top not in tracks
        top = tracks[0]


async def test_a_request_waits_for_its_after_and_delays_no_other(client):
    partition, offset = (await client.publish(play("patient", "t1", 500))).split(":")
    waiting = asyncio.create_task(client.recommend(after=f"{partition}:{int(offset) + 1}"))
    for _ in range(20):
        await client.recommend()
    assert not waiting.done()
    await client.publish(play("patient", "t2"))
    assert (await waiting).tracks


def test_an_after_that_never_comes_is_an_error(broker, names, worker):
    produce(broker, names.requests_topic, {"id": "never", "after": "0:999999999"})
    assert reply_to(broker, names.replies_topic, "never")["error"]["code"] == "unavailable"


def test_http_publishes_to_the_log(broker, names, worker):
    sent = play("browser", "t5")
    assert worker.ok("/v1/plays", sent)["after"].startswith("0:")
    assert consume(broker, names.plays_topic, 1, lambda m: m == sent)


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_a_foreign_client_publishes_and_asks(broker, names, worker, compression):
    before = worker.stats()["plays"]
    sent = [play(compression, f"t{n}", 600 - 60 * n) | {"own": "x" * 200} for n in range(5)]
    produce(broker, names.plays_topic, *sent, compression_type=compression)
    worker.wait_for_plays(before + 5)
    produce(broker, names.requests_topic, {"id": compression, "user": compression, "n": 3})
    assert len(reply_to(broker, names.replies_topic, compression)["tracks"]) == 3


def test_bad_plays_are_rejected_with_reasons(broker, names, worker):
    good, before = play("careful", "t1"), worker.stats()["plays"]
    bad = {
        b"{oops": "malformed",
        b"\x80\x04\x95 a pickle": "malformed",
        None: "truncated",
        b"[]": "is an object",
        b"[" * 5000: "nested",
        b'{"user": "%s"}' % (b"x" * limits.MESSAGE_BYTES): "over the limit",
        b'{"user": "a", "track_id": 1}': "played_at",
        b'{"user": "a", "track_id": 1, "played_at": 1700000000000}': "milliseconds",
        b'{"user": "a", "track_id": 1, "played_at": 4000000000}': "future",
    }
    produce(broker, names.plays_topic, *bad, good)
    notices = consume(broker, names.rejected_topic, len(bad))
    for notice, reason in zip(notices, bad.values(), strict=True):
        assert reason in notice["error"]["message"]
    assert notices[0]["message"] == "{oops"
    worker.wait_for_plays(before + 1)
    assert worker.metric("segue_rejected_total") == len(bad)


def test_bad_requests_get_error_replies(broker, names, worker):
    bad = {
        "many": ({"n": 5000}, "n must be between"),
        "typo": ({"usr": "ana"}, "usr"),
        "model": ({"model": "nonesuch"}, "model must be"),
        "after": ({"after": "yesterday"}, "after must be"),
        "long": ({"recent": ["t1"] * 5000}, "recent"),
        "astray": ({"reply_to": names.plays_topic}, "reply_to"),
        "near": ({"reply_to": names.replies_topic + "x"}, "reply_to"),
    }
    requests = [fields | {"id": name} for name, (fields, _) in bad.items()]
    nameless = [b"\xff", None, b"[" * 100_000, {"id": 2**64}, {"id": "\ud800"}, {"id": [1]}]
    produce(broker, names.requests_topic, *nameless, *requests)
    for reply in consume(broker, names.replies_topic, len(bad), lambda r: r["id"] in bad):
        assert reply["error"]["code"] == "invalid_request"
        assert bad[reply["id"]][1] in reply["error"]["message"]
    unnamed = consume(broker, names.replies_topic, len(nameless), lambda reply: reply["id"] is None)
    assert {reply["error"]["code"] for reply in unnamed} == {"invalid_request"}


async def test_the_client_raises_what_is_wrong(client, worker):
    with pytest.raises(InvalidRequest, match="model must be"):
        await client.recommend(model="nonesuch")
    with pytest.raises(InvalidRequest, match="usr"):
        await client.recommend(usr="ana")
    before = await client.publish(play("whole", "t1"))
    with pytest.raises(InvalidMessage, match="played_at"):
        await client.publish([play("whole", "t2"), {"user": "whole", "track_id": 3}])
    assert await client.publish(play("whole", "t4")) == f"0:{int(before[2:]) + 1}"


async def test_a_private_reply_topic(broker, names, worker):
    topic = f"{names.replies_topic}.mine"
    async with Client(broker.address, names, timeout=60, reply_to=topic) as client:
        assert (await client.recommend(n=2)).tracks
    assert len(consume(broker, topic, 1)[0]["tracks"]) == 2


def test_missing_reply_topics_delay_no_other_request(broker, names, worker):
    """Waiting for each, as a producer would, takes far longer than this test's patience."""
    gone, absent = f"{names.replies_topic}.gone", f"{names.replies_topic}.absent"
    create_topic(broker, gone)
    produce(broker, names.requests_topic, {"id": "first", "reply_to": gone})
    assert reply_to(broker, gone, "first")["tracks"]
    delete_topic(broker, gone)
    for round_ in range(3):
        lost = [{"reply_to": topic} for n in range(30) for topic in (gone, f"{absent}{n}")]
        produce(broker, names.requests_topic, *lost, {"id": f"behind{round_}"})
        assert reply_to(broker, names.replies_topic, f"behind{round_}")["tracks"]
    worker.wait_for(lambda: worker.metric("segue_replies_undelivered_total") >= 90)
    assert not any(topic.startswith((gone, absent)) for topic in broker.topics())


async def test_metrics_count_what_happened(client, worker):
    def read():
        metric = worker.metric
        return (
            metric("segue_requests_total", model="knn"),
            metric("segue_next_plays_total", model="knn"),
            metric("segue_next_play_hits_total", model="knn"),
            metric("segue_duplicates_total"),
        )

    before = read()
    listed = worker.ok("/v1/recommendations", {"user": "fan", "model": "knn"})["tracks"]
    worker.ok("/v1/recommendations", {"user": "critic", "model": "knn"})
    hit = play("fan", listed[3]["track_id"])
    await client.recommend(after=await client.publish([hit, hit, play("critic", "unlisted")]))
    # The hit rate's two counters wait until a play can no longer be corrected.
    assert [now - then for now, then in zip(read(), before, strict=True)] == [2, 0, 0, 1]
    assert worker.metric("segue_hit_rate", model="knn") == 0.5
    for name in ["segue_request_latency_seconds_count", "segue_checkpoint_age_seconds"]:
        assert worker.metric(name) > 0
    assert worker.metric("process_resident_memory_bytes") > 10**7


def test_forget_erases_the_name_from_a_live_store(broker, names, worker):
    name = "Erasmus-Unrepeatable"

    def is_on_disk():
        try:
            files = [path for path in worker.data.rglob("*") if path.is_file()]
            return any(name.encode() in path.read_bytes() for path in files)
        except FileNotFoundError:
            return is_on_disk()  # RocksDB has just replaced a file

    publish(broker, names, [play(name, "t1", 300), play(name, "t2")])
    worker.wait_for(is_on_disk, "the name to reach the journal")
    worker.ok("/v1/plays", {"type": "forget", "user": name})
    worker.wait_for(lambda: not is_on_disk(), "the name to leave the disk")
    assert name not in str(worker.ok("/v1/listeners?prefix=Era"))


async def test_a_client_without_a_worker_times_out(broker, kafka):
    async with Client(broker.address, kafka) as client:
        with pytest.raises(TimedOut, match="no worker answered"):
            await client.recommend(timeout=0.5)


async def test_a_client_without_a_broker_says_so(unused_tcp_port):
    with pytest.raises(Unavailable, match="cannot reach Kafka"):
        await Client(f"127.0.0.1:{unused_tcp_port}").start()
    with pytest.raises(BrokerRefusal, match="HOST:PORT"):
        Client("127.0.0.1:http")


async def test_topics_are_not_created_against_the_settings(broker):
    settings = KafkaSettings(create_topics=False).under("never-created")
    async with Client(broker.address, settings) as client:
        with pytest.raises(BrokerRefusal, match="create_topics is off"):
            await client.publish(play("ana", "t1"))
    assert settings.plays_topic not in broker.topics()


def test_the_client_and_the_settings_load_neither_faust_nor_numba():
    script = (
        "from topics import Client; import streamer.settings, sys;"
        " assert not {'faust', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], env=environment(), check=True)
