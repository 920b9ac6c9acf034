"""Passing a question about a listener on to the worker that has their shard.

It goes to the shard's partition of `passed_topic`. So it needs no route between workers and no
token of its own, and if the owner has died, the next owner finds it there.
"""

import asyncio
import itertools
import secrets
from typing import Any

import msgspec
from msgspec import Raw, Struct

from state.past.keys import listener_key, shard_of
from streamer.kafka.outbox import Outbox
from streamer.shards.holdings import Holdings
from streamer.worker.lookups import Lookup
from streamer.worker.metrics import Metrics
from topics.client_errors import TimedOut, error_of
from topics.cluster import Cluster
from topics.connections import kafka_errors_explained
from topics.inbox import Inbox
from topics.requests import Problem

# Long enough for a killed owner's shards to move.
_MOVE_SECONDS = 8


class Question(Struct, omit_defaults=True, gc=False):
    """Whoever reads one answers it, so none is passed on twice."""

    user: str
    lookup: Lookup | None = None
    # Without a lookup, a request in JSON.
    request: Raw = Raw()
    # Whose token asks, if it is no operator's.
    listener: str | None = None
    # The partition of `returned_topic` for the answer. Without it, the request says where to reply.
    return_to: int | None = None


class Returned(Struct, omit_defaults=True, gc=False):
    answer: Any = None
    error: Problem | None = None


class Courier:
    def __init__(
        self, cluster: Cluster, holdings: Holdings, outbox: Outbox, metrics: Metrics, wait: float
    ) -> None:
        """`wait` is how long the owner may keep a request waiting, in seconds."""
        self._cluster = cluster
        self._patience = _MOVE_SECONDS + wait
        self._settings = settings = cluster.settings
        self.holdings = holdings
        self._outbox = outbox
        self._metrics = metrics
        # Workers that pick the same one skip each other's answers.
        self._partition = secrets.randbelow(settings.shards)
        self._inbox = Inbox(cluster, settings.returned_topic, self._partition)
        self._name = secrets.token_urlsafe(9)
        self._numbers = itertools.count()

    async def aclose(self) -> None:
        await self._inbox.close()

    def shard_of(self, user: str) -> int:
        return shard_of(listener_key(user), self._settings.shards)

    def is_elsewhere(self, user: str) -> bool:
        shard = self.shard_of(user)
        return shard not in self.holdings.held and shard not in self.holdings.restoring

    async def pass_on(self, question: Question, key: bytes | None = None) -> None:
        record = key, msgspec.json.encode(question)
        await self._outbox.send(self._settings.passed_topic, record, self.shard_of(question.user))
        self._metrics.counts["requests_passed_on"] += 1

    async def ask(self, question: Question, kind: Any) -> Any:
        """The owner's answer, as a `kind`, or its refusal. TimedOut means that neither came."""
        key = f"{self._name}.{next(self._numbers)}".encode()
        question.return_to = self._partition
        with kafka_errors_explained(self._cluster.broker):
            async with asyncio.timeout(self._patience + 1):
                await self._inbox.connect()
                await self._outbox.connect()
                await self.pass_on(question, key)
                data = await self._inbox.receive(key, self._patience)
        if data is None:
            raise TimedOut("the worker that has the listener's shard did not answer: try again")
        returned = msgspec.json.decode(data, type=Returned)
        if returned.error is not None:
            raise error_of(returned.error)
        return msgspec.convert(returned.answer, kind)
