"""The worker's parts, in this process."""

import asyncio
import json
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from streamer.durable import DurableEngine
from streamer.kafka.responder import OVERLOAD_SECONDS, Responder
from streamer.kafka.resuming import LogGap, resume_at
from streamer.settings import Settings
from streamer.worker import replica as replicas
from streamer.worker.publishing import MOST_CALLS_IN_FLIGHT
from streamer.worker.service import Service
from tests.service import raw_batches
from tests.support.logs import checked, random_messages
from tests.support.traffic import engine_after, plays
from topics.client_errors import Overloaded, Unavailable
from topics.errors import InvalidRequest
from topics.fetched import Fetched
from topics.positions import LogPosition
from topics.requests import Request


@pytest.fixture
async def service(tmp_path):
    with closing(DurableEngine(tmp_path / "data", fed_by="direct")) as durable:
        service = Service(Settings(data=tmp_path / "data"), durable)
        async with service.running():
            yield service


async def test_slices_between_requests_change_nothing(service):
    messages = random_messages(seed=3, count=700) + plays(1000)
    await service.answerer.recommend(Request())
    receipt = await service.publisher.publish_batch(checked(messages))
    assert service.engine.digest() == engine_after(messages).digest()
    assert receipt.after != "0:1"
    assert service.durable.position == service.replica.position


async def test_callers_beyond_the_bound_are_told_to_retry(service):
    count = MOST_CALLS_IN_FLIGHT + 50
    calls = [service.publisher.publish_batch(checked([play])) for play in plays(count)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert sum(isinstance(outcome, Overloaded) for outcome in outcomes) == 50
    assert service.engine.stats().plays == MOST_CALLS_IN_FLIGHT
    assert (await service.publisher.publish_batch(checked(plays(1, count)))).applied.plays == 1


async def test_waiting_for_the_log_is_bounded(service):
    replica = service.replica
    waits = [replica.wait_until_seen({0: 1 + n % 2}, 60) for n in range(replicas.MOST_WAITING)]
    waiting = asyncio.gather(*waits)
    await asyncio.sleep(0)
    with pytest.raises(Overloaded):
        await replica.wait_until_seen({0: 1}, 60)
    replica.reach(LogPosition(offsets={0: 2}))
    await waiting
    with pytest.raises(Unavailable, match="is at 0:2"):
        await replica.wait_until_seen({0: 2, 1: 1}, 0.01)


async def test_an_embedded_worker_honours_its_own_positions_only(service):
    receipt = await service.publisher.publish_batch(checked(plays(100)))
    assert (await service.answerer.recommend(Request(after=receipt.after))).tracks
    with pytest.raises(InvalidRequest, match="after"):
        await service.answerer.recommend(Request(after="0:999"))


async def test_a_fault_in_ingestion_ends_the_worker_and_is_never_stored(service):
    await service.publisher.publish_batch(checked(plays(10)))
    stored = service.durable.position
    [unchecked] = checked(plays(1, 10))
    unchecked.mentions = [()]
    for batch in ([unchecked], checked(plays(1, 11))):
        with pytest.raises(Unavailable):
            await service.publisher.publish_batch(batch)
    assert service.lifetime.ended.is_set() and service.lifetime.failure is not None
    assert service.durable.position == stored


async def test_a_stall_in_mid_batch_tells_the_rest_to_try_again(service, monkeypatch):
    replies = []

    async def send(topic, record):
        replies.append(json.loads(record[1]))

    def stalls_after_three_replies():
        return 1 if len(replies) < 3 else 1.1 + OVERLOAD_SECONDS

    clock = SimpleNamespace(**vars(time) | {"perf_counter": stalls_after_three_replies})
    monkeypatch.setattr("streamer.kafka.responder.time", clock)
    outbox = SimpleNamespace(send=send)
    responder = Responder(service.settings, service.answerer, outbox, service.metrics)
    for ids in (range(5), [5]):
        records = [raw_batches.record(index, {"id": it}) for index, it in enumerate(ids)]
        await responder.respond([Fetched(0, raw_batches.batch(records), [], first=0)])

    assert [reply["id"] for reply in replies] == [0, 1, 2, 3, 4, 5]
    refused = {reply["id"]: reply["error"]["code"] for reply in replies if "tracks" not in reply}
    assert refused == {3: "overloaded", 4: "overloaded"}
    assert service.metrics.errors == {"overloaded": 2}


def stored(offsets, topic="plays", identity="a"):
    return LogPosition(topic, identity, offsets)


@pytest.mark.parametrize(
    ("position", "cause", "accepted"),
    [
        (LogPosition(), "deleted offsets 0 to 4", {0: 5, 1: 0}),
        (stored({0: 3, 1: 7}), "deleted offsets 3 to 4", {0: 5, 1: 7}),
        (stored({0: 6, 1: 11}), "ends before", {0: 6, 1: 0}),
        (stored({0: 6}, identity="b"), "created again", {0: 5, 1: 0}),
        (stored({0: 6}, topic="other", identity="b"), "fed by the topic other", {0: 5, 1: 0}),
    ],
)
def test_a_gap_is_refused_unless_accepted(position, cause, accepted):
    oldest, ends = stored({0: 5, 1: 0}), {0: 10, 1: 10}
    with pytest.raises(LogGap, match=cause):
        resume_at(position, oldest, ends, accept=False)
    assert resume_at(position, oldest, ends, accept=True) == stored(accepted)
