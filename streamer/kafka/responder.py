"""The recommend agent's work: from records of requests, and of what is passed on, to replies."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from msgspec import Raw

from streamer.kafka.courier import Question, Returned
from streamer.kafka.group_driver import Places
from streamer.kafka.outbox import Outbox
from streamer.settings import Settings
from streamer.worker.answering import Answerer
from streamer.worker.metrics import Metrics
from topics import limits
from topics.client_errors import Overloaded
from topics.errors import InvalidRequest, SegueError
from topics.fetched import Fetched
from topics.requests import ErrorReply, Problem, Reply, Request, to_json
from topics.validation import check_request, decode_request

log = logging.getLogger("segue")

# What is left of a batch after this long is told to try again.
OVERLOAD_SECONDS = 2
_SLICE_SECONDS = 0.001
_SLICE_RECORDS = 500
_UNREADABLE = "the request cannot be read"
_decode_question = msgspec.json.Decoder(Question).decode


class _Address(msgspec.Struct):
    """What an error reply needs from a request that is otherwise invalid."""

    id: object = None
    reply_to: object = None


class Responder:
    def __init__(
        self, settings: Settings, answerer: Answerer, outbox: Outbox, metrics: Metrics
    ) -> None:
        self._kafka = settings.kafka
        self._expiry = settings.request_expiry
        self._answerer = answerer
        self._outbox = outbox
        self._metrics = metrics
        # With where each one's record is.
        self._waiting: dict[asyncio.Task, tuple[TopicPartition, int]] = {}

    async def finish_waiting_requests(self) -> None:
        await asyncio.gather(*self._waiting)

    def answered_of(self, taken: Places) -> Places:
        """How far every record has been answered, of those that were handed over."""
        answered = dict(taken)
        for place, offset in self._waiting.values():
            if place in answered:
                answered[place] = min(answered[place], offset)
        return answered

    async def respond(self, fetches: list[Fetched], topic: str | None = None) -> None:
        topic = topic or self._kafka.requests_topic
        take = self._take if topic == self._kafka.requests_topic else self._take_question
        now, expiry = time.time(), self._expiry
        arrived = slice_start = time.perf_counter()
        for fetched in fetches:
            # What was not there a moment ago is fresh, whatever the clock that stamped it says.
            is_fresh = time.monotonic() - fetched.absent_at < expiry
            oldest_ms = 0 if is_fresh else (now - expiry) * 1000
            while fetched.position < fetched.end:
                for record in fetched.take(_SLICE_RECORDS):
                    # One without a timestamp may be waited for, so it is answered.
                    if 0 < record.timestamp < oldest_ms:
                        self._metrics.counts["requests_expired"] += 1
                    elif rest := await take(record, now, arrived, slice_start - arrived):
                        task = asyncio.create_task(rest)
                        self._waiting[task] = (
                            TopicPartition(topic, fetched.partition),
                            record.offset,
                        )
                        task.add_done_callback(self._waiting.pop)
                    if time.perf_counter() - slice_start > _SLICE_SECONDS:
                        await asyncio.sleep(0)
                        slice_start = time.perf_counter()
                if fetched.position < fetched.end:
                    await asyncio.sleep(0)

    async def _take(
        self, record: Any, now: float, arrived: float, waited: float, passed: bytes | None = None
    ) -> Coroutine | None:
        """Answer or pass on a request. If it must wait, give the work that is left."""
        data = (record.value or b"") if passed is None else passed
        try:
            request = decode_request(data, now)
            if request.reply_to is not None and not self._kafka.is_reply_topic(request.reply_to):
                raise InvalidRequest(f"reply_to must be a topic under {self._kafka.replies_topic}.")
            _check_load(waited)
            must_wait = self._answerer.must_wait(request)
        except Exception as error:
            problem = error if isinstance(error, SegueError) else InvalidRequest(_UNREADABLE)
            self._metrics.errors[problem.code] += 1
            await self._refuse(self._address_of(data), problem)
            return None
        if passed is None and self._answerer.is_elsewhere(request.user):
            await self._pass_on(request)
        elif must_wait:
            return self._answer(request, arrived, may_pass_on=passed is None)
        else:
            request.after = None
            await self._answer(request, arrived)
        return None

    async def _take_question(
        self, record: Any, now: float, arrived: float, waited: float
    ) -> Coroutine | None:
        try:
            question = _decode_question(record.value or b"")
        except msgspec.DecodeError, ValueError, RecursionError:
            self._metrics.errors[InvalidRequest.code] += 1
            return None
        if question.return_to is None:
            return await self._take(record, now, arrived, waited, bytes(question.request))
        return self._return(question, record.key, question.return_to, arrived, waited)

    async def _return(
        self, question: Question, key: bytes, partition: int, arrived: float, waited: float
    ) -> None:
        """Answer what came to another worker over HTTP."""
        try:
            _check_load(waited)
            if lookup := question.lookup:
                answer = await self._answerer.look_up(lookup, question.user, question.listener)
            else:
                request = decode_request(bytes(question.request), time.time())
                answer = await self._answerer.recommend(request, arrived, question.listener)
            value = _encoded(Returned(answer))
        except Exception as error:
            value = to_json(Returned(error=_problem_of(error)))
        topic = self._kafka.returned_topic
        await self._deliver(self._outbox.send(topic, (key, value), partition % self._kafka.shards))

    async def _pass_on(self, request: Request) -> None:
        assert self._answerer.courier
        question = Question(str(request.user), request=Raw(to_json(request)))
        await self._deliver(self._answerer.courier.pass_on(question))

    async def _answer(self, request: Request, arrived: float, may_pass_on: bool = False) -> None:
        try:
            await self._send(request, await self._answerer.recommend(request, arrived))
        except Exception as error:
            # The shard may have moved while the request waited for it.
            if may_pass_on and self._answerer.is_elsewhere(request.user):
                await self._pass_on(request)
            else:
                await self._refuse(request, error)

    async def _refuse(self, request: Request, error: Exception) -> None:
        await self._send(request, ErrorReply(request.id, _problem_of(error)))

    async def _send(self, request: Request, reply: Reply | ErrorReply) -> None:
        key = None if request.id is None else str(request.id).encode()
        topic = request.reply_to or self._kafka.replies_topic
        await self._deliver(self._outbox.send(topic, (key, _encoded(reply))))

    async def _deliver(self, sending: Coroutine) -> None:
        try:
            await sending
        except KafkaError:
            self._metrics.counts["replies_undelivered"] += 1

    def _address_of(self, data: bytes) -> Request:
        address = Request()
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            given = msgspec.json.decode(data, type=_Address)
            if isinstance(given.reply_to, str) and self._kafka.is_reply_topic(given.reply_to):
                address.reply_to = given.reply_to
            address.id = check_request({"id": given.id}, 0).id
        return address


def _check_load(waited: float) -> None:
    if waited > OVERLOAD_SECONDS:
        raise Overloaded("the worker has more requests than it can answer: try again")


def _encoded(reply: object) -> bytes:
    if len(value := to_json(reply)) > limits.MESSAGE_BYTES:
        raise InvalidRequest(f"the reply is over {limits.MESSAGE_BYTES:,} bytes: lower n")
    return value


def _problem_of(error: Exception) -> Problem:
    if not isinstance(error, SegueError):
        # Answering changes no state, so a fault in one answer need not end the worker.
        log.error("A request failed", exc_info=error)
        error = SegueError("the worker failed on this request")
    return Problem(error.code, str(error))
