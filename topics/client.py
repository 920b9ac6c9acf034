"""The asyncio client through which a player publishes plays and asks for tracks over Kafka."""

import asyncio
import itertools
import secrets
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Any, Self, Unpack

import msgspec
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2
from msgspec import Struct
from msgspec.structs import astuple, replace

from topics import limits
from topics.client_errors import Overloaded, TimedOut, Unavailable, error_of
from topics.cluster import Cluster
from topics.connections import kafka_errors_explained
from topics.errors import InvalidMessage, InvalidRequest
from topics.inbox import Inbox
from topics.messages import Message, Playlist, TrackName
from topics.parts import parts_of
from topics.positions import Offsets, token_of
from topics.requests import Problem, Recommendation, Reply, Request, RequestFields, to_json
from topics.settings import KafkaSettings
from topics.validation import check_message, check_request, plain_values
from topics.writer import Record, Writer

_FIRST_RETRY_SECONDS = 1.5
_RESEND_SECONDS = 0.1
_REMEMBER_SECONDS = 30
_MOST_WAITING = 50_000
# Requests that follow each other go to one partition, so that they can share a batch.
_REQUESTS_PER_TURN = 8
# A large publish gets a second more than the timeout for each of this many messages.
_MESSAGES_PER_SECOND = 10_000
# Facts without a user share a key, so that their order holds across partitions.
_CATALOGUE_KEY = "catalogue"


class _AnyReply(Struct, gc=False):
    """A Reply's fields after its id, in order, and then an ErrorReply's."""

    tracks: list[Recommendation] = []
    list_id: str | None = None
    model: str | None = None
    variant: str | None = None
    partial: bool = False
    unmatched: list[TrackName] | None = None
    error: Problem | None = None


_decode_reply = msgspec.json.Decoder(_AnyReply).decode


def _reply_in(data: bytes) -> _AnyReply:
    try:
        return _decode_reply(data)
    except msgspec.DecodeError, ValueError, RecursionError:
        return _AnyReply(error=Problem(Unavailable.code, "the reply could not be read"))


class Client:
    """Use it with `async with`, or between `start` and `stop`.

    Args:
        broker: Kafka's HOST:PORT, or several with commas between.
        settings: The topics' names, TLS and SASL, as in the TOML file's [kafka] table.
        timeout: The seconds that a call may take, with its retries.
        reply_to: A topic for this client's replies, under the shared replies topic's name.
            Without it, they come on the shared topic.
    """

    def __init__(
        self,
        broker: str | Cluster,
        settings: KafkaSettings | None = None,
        *,
        timeout: float = 15,
        reply_to: str | None = None,
    ) -> None:
        self.settings = settings = settings or KafkaSettings()
        if reply_to is not None and not settings.is_reply_topic(reply_to):
            raise InvalidRequest(f"reply_to must be a topic under {settings.replies_topic}.")
        self.timeout = timeout
        self._reply_to = reply_to
        self._cluster = broker if isinstance(broker, Cluster) else Cluster(broker, settings)
        self._plays = Writer(self._cluster, settings.plays_topic)
        self._requests = Writer(self._cluster, settings.requests_topic)
        self._inbox = Inbox(self._cluster, reply_to or settings.replies_topic)
        self._name = secrets.token_urlsafe(9)
        self._numbers = itertools.count(secrets.randbelow(2**12))
        # When each user's last message was published, and its position; oldest first.
        self._published: OrderedDict[str, tuple[float, str]] = OrderedDict()

    async def start(self) -> Self:
        """Check that the broker answers, and accepts the credentials."""
        await self._cluster.describe([])
        return self

    __aenter__ = start

    async def stop(self) -> None:
        """Send what is waiting, and close the connections."""
        async with AsyncExitStack() as exits:
            exits.callback(self._cluster.close)
            for part in (self._inbox, self._requests, self._plays):
                exits.push_async_callback(part.close)

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def publish(
        self, messages: dict | Message | Iterable[dict | Message], *, timeout: float | None = None
    ) -> str:
        """Publish one message or many, in order, and give their position for a request's `after`.

        Kafka has them all on return. If a dict is invalid, nothing is sent. After any other error,
        sending them all again is safe.

        Args:
            messages: One or many. A dict is a play, unless it has another `type`.
            timeout: Seconds, in place of the client's. Each 10,000 messages get one more.
        """
        now = time.time()
        many: Any = [messages] if isinstance(messages, dict | Struct) else messages
        checked = [each if isinstance(each, Struct) else check_message(each, now) for each in many]
        if not checked:
            return ""
        if Playlist in map(type, checked):
            checked = [
                it
                for each in checked
                for it in (parts_of(each) if type(each) is Playlist else [each])
            ]
        keys = [str(getattr(message, "user", None) or _CATALOGUE_KEY) for message in checked]
        values = list(map(to_json, checked))
        if max(map(len, values)) > limits.MESSAGE_BYTES:
            raise InvalidMessage(f"a message is over the limit of {limits.MESSAGE_BYTES:,} bytes")
        seconds = (timeout or self.timeout) + len(values) / _MESSAGES_PER_SECOND
        with kafka_errors_explained(self._cluster.broker):
            async with asyncio.timeout(seconds):
                after = token_of(await self._keep_writing(keys, values))
        self._remember(set(keys), after)
        return after

    async def _keep_writing(self, keys: list[str], values: list[bytes]) -> Offsets:
        """The producer gives up in about the time that Kafka takes to replace a dead leader."""
        while True:
            try:
                return await self._write(keys, values)
            except KafkaError as error:
                if not error.retriable:
                    raise
            await asyncio.sleep(_RESEND_SECONDS)

    async def _write(self, keys: list[str], values: list[bytes]) -> Offsets:
        topic = self.settings.plays_topic
        records: list[Record] = list(zip(map(str.encode, keys), values, strict=True))
        count = await self._plays.partitions(topic)
        if count == 1:
            return {0: await self._plays.write(topic, 0, records)}
        # The partitioner of Kafka's Java client.
        places = {key: (murmur2(key.encode()) & 0x7FFFFFFF) % count for key in set(keys)}
        parts = defaultdict(list)
        for key, record in zip(keys, records, strict=True):
            parts[places[key]].append(record)
        ends = await asyncio.gather(*(self._plays.write(topic, *part) for part in parts.items()))
        return dict(zip(parts, ends, strict=True))

    def _remember(self, users: Iterable[str], after: str) -> None:
        now, published = time.monotonic(), self._published
        for user in users:
            published[user] = now, after
            published.move_to_end(user)
        while next(iter(published.values()))[0] < now - _REMEMBER_SECONDS:
            published.popitem(last=False)

    async def recommend(
        self,
        request: dict | Request | None = None,
        *,
        timeout: float | None = None,
        **fields: Unpack[RequestFields],
    ) -> Reply:
        """Ask a worker for the next tracks.

        Without `after`, the answer has seen what this client has just published for the user.
        An error reply is raised, and so is TimedOut.

        Args:
            request: The request whole.
            timeout: Seconds, in place of the client's.
            **fields: Its fields, which override those of `request`. `RequestFields` describes each.
        """
        if not isinstance(request, Request) or fields:
            given = plain_values(request or {}, InvalidRequest) | fields
            request = check_request(given, time.time())
            if given.get("at") is None:
                request.at = None
        number = next(self._numbers)
        sent = replace(request, id=f"{self._name}.{number}", reply_to=self._reply_to)
        if sent.after is None and sent.user is not None:
            when, after = self._published.get(str(sent.user), (0, None))
            sent.after = after if when > time.monotonic() - _REMEMBER_SECONDS else None
        record = str(sent.id).encode(), to_json(sent)
        if len(record[1]) > limits.MESSAGE_BYTES:
            raise InvalidRequest(f"the request is over the limit of {limits.MESSAGE_BYTES:,} bytes")
        if len(self._inbox) >= _MOST_WAITING:
            raise Overloaded(f"{_MOST_WAITING:,} requests are waiting already: try again shortly")
        with kafka_errors_explained(self._cluster.broker):
            reply = await self._ask(record, number // _REQUESTS_PER_TURN, timeout or self.timeout)
        return Reply(request.id, *astuple(reply)[:-1])

    async def _ask(self, record: tuple[bytes, bytes], turn: int, seconds: float) -> _AnyReply:
        """Each retry goes to the next partition, which another worker holds if there are two."""
        topic, pause = self.settings.requests_topic, _FIRST_RETRY_SECONDS
        failure: Exception | None = None
        try:
            async with asyncio.timeout(seconds):
                await self._inbox.connect()
                partitions = await self._requests.partitions(topic)
                while True:
                    sent = await self._requests.send(topic, turn % partitions, record)
                    if (data := await self._inbox.receive(record[0], pause)) is not None:
                        reply = _reply_in(data)
                        if reply.error is None:
                            return reply
                        failure = error_of(reply.error)
                        if not isinstance(failure, Overloaded | Unavailable):
                            raise failure
                        await asyncio.sleep(pause / 3)
                    elif sent.done() and (error := sent.exception()):
                        raise error
                    turn, pause = turn + 1, pause * 1.5
        except TimeoutError:
            raise failure or TimedOut(
                f"no worker answered on {topic} within {seconds:g} s."
                f" Is one running and ready, and is Kafka at {self._cluster.broker} up?"
            ) from None
