"""No record that a real broker accepts stops a worker or a client, or costs its neighbours."""

import asyncio
import random
import secrets
import time

import pytest

from tests.service.raw_batches import CODECS, ODD_HEADER, append, batch, odd_record, record
from tests.support.foreign import consume, create_topic
from tests.support.traffic import engine_after, plays
from tests.support.worker import Worker
from topics import Client
from topics.settings import KafkaSettings

TIMESTAMPS = [None, None, -1, 0, -2, -(2**62), 2**62]
# The braces in the text make the lists look shallow, and the decoder runs out of stack.
DEEP = b'{"own": ' + b"[" * 50_000 + b'"' + b"},{" * 50_000 + b'"' + b"]" * 50_000 + b"}"
JUNK = [
    *(None, b"", b"\xff\xfe", b"[" * 40, DEEP, b'{"\xff": 1}', b'{"id": "\\ud800"}'),
    b'{"user": "a", "track_id": 1, "played_at": "0001-01-01T00:00:00+23:59"}',
    b'{"user": "a", "track_id": 1, "played_at": 1e999}',
    b'{"user": "a", "track_id": 1, "played_at": 99999999999}',
]


@pytest.fixture(scope="module")
def names(broker):
    """Topics that keep whatever time a producer gives."""
    names = KafkaSettings().under(f"odd-{secrets.token_hex(4)}")
    for topic in names.plays_topic, names.requests_topic:
        create_topic(broker, topic, message_timestamp_after_max_ms=2**63 - 1, retention_ms=-1)
    return names


@pytest.fixture(scope="module")
def worker(broker, names, tmp_path_factory):
    worker = Worker(tmp_path_factory.mktemp("odd") / "worker", broker=broker.address, kafka=names)
    try:
        yield worker.start()
    finally:
        worker.kill()


def fuzz(broker, topic, messages, seed):
    """Send the messages among junk in odd batches, and give those that the broker took."""
    dice, taken = random.Random(seed), []
    for at in range(0, len(messages), 5):
        values = messages[at : at + 5]
        values.insert(dice.randrange(6), dice.choice(JUNK))
        records = [odd_record(dice, index, value) for index, value in enumerate(values)]
        data = batch(records, dice.choice(list(CODECS)), dice.choice(TIMESTAMPS))
        if append(broker, topic, data) == 0:
            taken += messages[at : at + 5]
    assert len(taken) > len(messages) / 2
    return taken


def test_odd_plays_are_applied_alike_live_and_in_a_replay(broker, names, worker, new_worker):
    taken = fuzz(broker, names.plays_topic, plays(1000), seed=1)
    neighbours = plays(2, 1000)
    bomb = [record(0, neighbours[0]), record(1, bytes(50_000_000)), record(2, neighbours[1])]
    assert append(broker, names.plays_topic, batch(bomb, "zstd")) == 0
    consume(broker, names.rejected_topic, 1, lambda n: "50,000,000 bytes" in n["error"]["message"])
    taken += neighbours
    worker.wait_for_plays(len(taken))
    assert worker.metric("segue_rejected_total") == len(taken) // 5 + 1
    replay = new_worker(broker=broker.address, kafka=names).start()
    assert worker.digest() == replay.digest() == engine_after(taken).digest()
    replay.stop()


def test_a_record_without_a_time_cannot_date_a_message(broker, names, worker):
    before, play = worker.stats()["plays"], {"user": "timeless", "track_id": "t1"}
    messages = [
        play | {"type": "playing_now"},
        play | {"played_at": 4_000_000_000},
        play | {"played_at": int(time.time())},
    ]
    records = [record(*each) for each in enumerate(messages)]
    assert append(broker, names.plays_topic, batch(records, timestamp=-1)) == 0
    notices = consume(broker, names.rejected_topic, 2, lambda n: "timeless" in n["message"])
    assert "no timestamp" in notices[0]["error"]["message"]
    assert "future" in notices[1]["error"]["message"]
    worker.wait_for_plays(before + 1)


def test_each_play_is_judged_by_its_own_records_time(broker, names, worker):
    before, now = worker.stats()["plays"], int(time.time())
    play = {"user": "clocked", "track_id": "t1", "played_at": now}
    early = batch([record(0, play | {"track_id": "t2"})], timestamp=(now - 7200) * 1000)
    for data in early, batch([record(0, play)]):
        assert append(broker, names.plays_topic, data) == 0
    [notice] = consume(broker, names.rejected_topic, 1, lambda n: "clocked" in n["message"])
    assert "future" in notice["error"]["message"] and "t2" in notice["message"]
    worker.wait_for_plays(before + 1)


def test_odd_requests_are_answered(broker, names, worker):
    taken = fuzz(broker, names.requests_topic, [{"id": n, "n": 1} for n in range(400)], seed=2)
    replies = consume(broker, names.replies_topic, len(taken), lambda reply: "tracks" in reply)
    assert [reply["id"] for reply in replies] == [request["id"] for request in taken]


def test_a_wrong_clock_does_not_expire_a_fresh_request(broker, names, worker):
    slow = batch([record(0, {"id": "slow"})], timestamp=int(time.time() - 3600) * 1000)
    assert append(broker, names.requests_topic, slow) == 0
    assert "tracks" in consume(broker, names.replies_topic, 1, lambda r: r["id"] == "slow")[0]


async def test_odd_replies_do_not_stop_a_client(broker, names, worker):
    topic = f"{names.replies_topic}.odd"
    async with Client(broker.address, names, timeout=60, reply_to=topic) as client:
        await client.recommend()
        await asyncio.to_thread(fuzz, broker, topic, [{"id": n} for n in range(100)], seed=3)
        assert append(broker, topic, batch([record(0, b"", headers=[ODD_HEADER])])) == 0
        assert (await client.recommend(id="after")).id == "after"
