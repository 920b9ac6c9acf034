"""The recommend agent's work: from records of the requests topic to replies."""

import asyncio
import logging
import time
from contextlib import suppress

import msgspec
from aiokafka.errors import KafkaError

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
        self._waiting: set[asyncio.Task] = set()

    async def finish_waiting_requests(self) -> None:
        await asyncio.gather(*self._waiting)

    async def respond(self, fetches: list[Fetched]) -> None:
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
                    else:
                        await self._take(record.value or b"", now, arrived, slice_start - arrived)
                    if time.perf_counter() - slice_start > _SLICE_SECONDS:
                        await asyncio.sleep(0)
                        slice_start = time.perf_counter()
                if fetched.position < fetched.end:
                    await asyncio.sleep(0)

    async def _take(self, data: bytes, now: float, arrived: float, waited: float) -> None:
        try:
            request = decode_request(data, now)
            if request.reply_to is not None and not self._kafka.is_reply_topic(request.reply_to):
                raise InvalidRequest(f"reply_to must be a topic under {self._kafka.replies_topic}.")
            if waited > OVERLOAD_SECONDS:
                raise Overloaded("the worker has more requests than it can answer: try again")
            must_wait = self._answerer.must_wait(request)
        except Exception as error:
            problem = error if isinstance(error, SegueError) else InvalidRequest(_UNREADABLE)
            self._metrics.errors[problem.code] += 1
            await self._refuse(self._address_of(data), problem)
            return
        if must_wait:
            task = asyncio.create_task(self._answer(request, arrived))
            self._waiting.add(task)
            task.add_done_callback(self._waiting.discard)
        else:
            request.after = None
            await self._answer(request, arrived)

    async def _answer(self, request: Request, arrived: float) -> None:
        try:
            await self._send(request, await self._answerer.recommend(request, arrived))
        except SegueError as problem:
            await self._refuse(request, problem)
        except Exception:
            # Answering changes no state, so a fault in one answer need not end the worker.
            log.exception("A request failed")
            await self._refuse(request, SegueError("the worker failed on this request"))

    async def _refuse(self, request: Request, problem: SegueError) -> None:
        await self._send(request, ErrorReply(request.id, Problem(problem.code, str(problem))))

    async def _send(self, request: Request, reply: Reply | ErrorReply) -> None:
        value = to_json(reply)
        if len(value) > limits.MESSAGE_BYTES:
            raise InvalidRequest(f"the reply is over {limits.MESSAGE_BYTES:,} bytes: lower n")
        key = None if request.id is None else str(request.id).encode()
        try:
            await self._outbox.send(request.reply_to or self._kafka.replies_topic, (key, value))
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
