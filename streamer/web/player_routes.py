"""What a player calls: plays in, next tracks out."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from aiohttp import web
from msgspec import Raw, Struct

from replay.writing import to_m3u
from streamer.web import limits
from streamer.web.access import Role
from streamer.web.errors import NotFound, RejectedArray, Rejection, TooLarge, refusal
from streamer.web.routing import Call, Routes
from streamer.worker.listener_input import confined, decode_for, store_for
from streamer.worker.publishing import Receipt
from topics.errors import InvalidMessage, SegueError
from topics.messages import Message
from topics.requests import Reply, Request
from topics.validation import decode_message, decode_request

routes = Routes()
_M3U = "audio/x-mpegurl"

# Checking this much takes about a millisecond, after which other requests get a turn.
_SLICE_BYTES, _LEAST_BYTES = 30_000, 100


class _Identified(Struct):
    id: str | int | None = None


def decode_envelope(body: bytes, kind: Any, strict: bool = True) -> Any:
    """JSON around many messages, each of which is left raw to be checked by itself."""
    if body.count(b",") > limits.ARRAY_VALUES:
        raise TooLarge(f"the body holds over {limits.ARRAY_VALUES:,} values: send it in parts")
    try:
        return msgspec.json.decode(body, type=kind, strict=strict)
    except (msgspec.DecodeError, UnicodeError) as problem:
        raise InvalidMessage(str(problem)[:200]) from None
    except RecursionError:
        raise InvalidMessage("JSON is nested deeper than the limit") from None


async def check_all(
    call: Call, items: Sequence[Raw], check: Callable[[bytes], Message]
) -> list[Message]:
    """Every item as a message. If any is bad, none is taken, and the error names each bad one."""
    messages, rejected, room = [], [], _SLICE_BYTES
    for index, item in enumerate(items):
        try:
            messages.append(check(bytes(item)))
        except SegueError as error:
            rejected.append(Rejection(error.code, str(error), index))
        if (room := room - max(len(item), _LEAST_BYTES)) < 0:
            room = _SLICE_BYTES
            await call.service.pacer.give_way()
    if rejected:
        call.service.metrics.counts["rejected"] += len(rejected)
        raise RejectedArray(rejected)
    return messages


async def store(call: Call, messages: list[Message]) -> Receipt:
    service, user = call.service, call.caller.user
    if user is None:
        return await service.publisher.publish(messages)
    return await store_for(
        service, user, messages, lambda: call.gate.admit(call.request, Role.LISTENER)
    )


@routes.add(
    "POST",
    "/v1/plays",
    Role.LISTENER,
    takes=Message | list[Message],
    gives=Receipt,
    body_limit=limits.ARRAY_BYTES,
)
async def publish(call: Call) -> Receipt:
    """Store one message, or all of an array. If any is bad, none is stored."""
    caller, now = call.caller, time.time()

    def check(data: bytes) -> Message:
        if caller.user is None:
            return decode_message(data, now)
        return confined(caller.user, decode_for(caller.user, data, now))

    if call.body.lstrip().startswith(b"["):
        items = decode_envelope(call.body, list[Raw])
        if len(items) > limits.ARRAY_MESSAGES:
            raise TooLarge(f"an array holds at most {limits.ARRAY_MESSAGES:,} messages")
        return await store(call, await check_all(call, items, check))
    try:
        is_large = len(call.body) > _SLICE_BYTES
        message = await asyncio.to_thread(check, call.body) if is_large else check(call.body)
    except SegueError:
        call.service.metrics.counts["rejected"] += 1
        raise
    return await store(call, [message])


@routes.add("POST", "/v1/recommendations", Role.LISTENER, takes=Request, gives=Reply)
async def recommend(call: Call) -> object:
    """Recommend the next tracks."""
    try:
        request = decode_request(call.body, time.time())
        if call.caller.user is not None:
            request.user = call.caller.own(request.user)
        # Requests that came together are all read, then all scored, and then all sent. So each
        # stage's code stays in the processor's cache, and the caller's side wakes once.
        await asyncio.sleep(0)
        reply = await call.service.answerer.recommend_anywhere(request, call.caller.user)
        await asyncio.sleep(0)
        return reply
    except SegueError as error:
        return refusal(error, call.request.path, _id_in(call.body))


@routes.add("POST", "/v1/m3u", Role.LISTENER, takes=Request, gives=_M3U)
async def m3u(call: Call) -> web.Response:
    """Recommend tracks that have a location, as an M3U list."""
    request = decode_request(call.body, time.time())
    request.user, request.only = call.caller.own(request.user), "located"
    reply = await call.service.answerer.recommend_anywhere(request, call.caller.user)
    if not reply.tracks:
        raise NotFound("no such track has a file or a URL: `segue import --library` gives yours")
    return web.Response(text=to_m3u(reply.tracks), content_type=_M3U)


def _id_in(body: bytes) -> str | int | None:
    try:
        return decode_envelope(body, _Identified).id
    except SegueError:
        return None
