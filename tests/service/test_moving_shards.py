"""What becomes of a request while its listener's shard is being read, moves, or is out of reach."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest

from scoring.settings import EngineSettings
from state.settings import TableSettings
from streamer.durable import DurableEngine
from streamer.kafka.responder import Responder
from streamer.settings import Settings
from streamer.worker.lookups import ProfileOf
from streamer.worker.service import Service
from tests.service import raw_batches
from tests.support.logs import checked
from tests.support.traffic import plays
from topics.client_errors import Unavailable
from topics.fetched import Fetched
from topics.requests import Request

NEEDS_PAST = [{"after": "0:1"}, {"mode": "discover"}]


class OneShard:
    """A courier and its holdings, for a shard that is being read until the test `settles` it."""

    def __init__(self, past):
        self.holdings, self._past, self._settled = self, past, asyncio.Event()
        self.held = past.held = frozenset()
        self.has_moved, self.passed = False, []

    def settle(self, has_moved):
        self.has_moved = has_moved
        self.held = self._past.held = frozenset([] if has_moved else [0])
        self._settled.set()

    async def wait_for(self, shard, seconds):
        await self._settled.wait()
        if self.has_moved:
            raise Unavailable("not read in time")

    def shard_of(self, user):
        return 0

    def is_elsewhere(self, user):
        return self.has_moved

    async def pass_on(self, question):
        self.passed.append(question.user)

    async def ask(self, question, kind):
        return "the owner's answer"


@pytest.fixture
async def answerer(tmp_path):
    engine = EngineSettings(tables=TableSettings(window_plays=100))
    with closing(DurableEngine(tmp_path / "data", engine, fed_by="direct")) as durable:
        service = Service(Settings(data=tmp_path / "data", engine=engine), durable)
        async with service.running():
            await service.publisher.publish_batch(checked(plays(600, users=4)))
            service.answerer.courier = OneShard(service.engine.state.past)
            yield service.answerer


def ask(answerer, **fields):
    return asyncio.create_task(answerer.recommend_anywhere(Request(user="user1", **fields), None))


async def test_only_what_needs_the_past_waits_for_the_shard(answerer):
    waiting = [ask(answerer, **fields) for fields in NEEDS_PAST]
    profile = asyncio.create_task(answerer.look_up_anywhere(ProfileOf(), "user1", None))
    at_once = await ask(answerer)
    assert at_once.partial and at_once.tracks
    assert not (await answerer.recommend_anywhere(Request(), None)).partial
    assert not any(task.done() for task in [*waiting, profile])
    answerer.courier.settle(has_moved=False)
    assert not any(reply.partial for reply in await asyncio.gather(*waiting, ask(answerer)))
    assert (await profile).plays == 150


async def test_a_request_follows_a_shard_that_moves_while_it_waits(answerer):
    responder = Responder(answerer.settings, answerer, SimpleNamespace(), answerer.metrics)
    record = raw_batches.record(0, {"user": "user1", "mode": "discover"})
    await responder.respond([Fetched(0, raw_batches.batch([record]), [], first=0)])
    over_http = ask(answerer, mode="discover")
    await asyncio.sleep(0)
    answerer.courier.settle(has_moved=True)
    await responder.finish_waiting_requests()
    assert answerer.courier.passed == ["user1"]
    assert await over_http == "the owner's answer"


async def test_without_kafka_the_window_answers_what_it_can(answerer):
    answerer.courier.settle(has_moved=True)
    answerer.backlog.outage = "waiting for Kafka"
    assert (await ask(answerer)).partial
    for fields in NEEDS_PAST:
        with pytest.raises(Unavailable, match="waiting for Kafka"):
            await ask(answerer, **fields)
