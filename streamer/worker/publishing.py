"""Storing what callers send to a worker, in slices and within bounds."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from state.facts.batch import Batch, Plays, batch_of, size_of
from streamer.worker.replica import Replica
from topics.client_errors import Overloaded
from topics.messages import Message
from topics.positions import token_of
from topics.stats import Applied

# Callers are told to try again while this many messages, or calls, wait to be stored.
MOST_MESSAGES_IN_FLIGHT = 500_000
MOST_CALLS_IN_FLIGHT = 2000
_MESSAGES_AT_ONCE = 2000

# It is called before each slice is stored, and raises to refuse the rest.
Guard = Callable[[], object]


class Receipt(Struct, omit_defaults=True):
    """`applied` is known only without a broker."""

    after: str
    applied: Applied | None = None


class Publisher(ABC):
    """On return, what was published is durable, and answers here have seen it."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._messages_in_flight = self._calls_in_flight = 0

    async def publish(self, messages: list[Message], guard: Guard = lambda: None) -> Receipt:
        batch = batch_of(messages[:_MESSAGES_AT_ONCE])
        for start in range(_MESSAGES_AT_ONCE, len(messages), _MESSAGES_AT_ONCE):
            await self._replica.pacer.give_way()
            batch += batch_of(messages[start : start + _MESSAGES_AT_ONCE])
        return await self.publish_batch(batch, guard)

    async def publish_batch(self, batch: Batch, guard: Guard = lambda: None) -> Receipt:
        with self._admitted(batch):
            return await self._store(self._in_slices(batch), guard)

    @abstractmethod
    async def _store(self, slices: AsyncIterator[Batch], guard: Guard) -> Receipt: ...

    async def _in_slices(self, batch: Batch) -> AsyncIterator[Batch]:
        pacer = self._replica.pacer
        piece: Batch = []
        room = pacer.slice_size
        for part in batch:
            done, size = 0, size_of(part)
            while done < size:
                if not room:
                    yield piece
                    await pacer.give_way()
                    piece, room = [], pacer.slice_size
                count = min(room, size - done)
                if isinstance(part, Plays) and count < size:
                    piece.append(part.take(slice(done, done + count)))
                else:
                    piece.append(part)
                done, room = done + count, room - count
        if piece:
            yield piece

    @contextmanager
    def _admitted(self, batch: Batch) -> Iterator[None]:
        if (
            self._messages_in_flight >= MOST_MESSAGES_IN_FLIGHT
            or self._calls_in_flight >= MOST_CALLS_IN_FLIGHT
        ):
            raise Overloaded("too many plays are waiting to be stored: try again shortly")
        size = sum(map(size_of, batch))
        self._messages_in_flight += size
        self._calls_in_flight += 1
        try:
            yield
        finally:
            self._messages_in_flight -= size
            self._calls_in_flight -= 1


class EmbeddedPublisher(Publisher):
    """With no broker, slices go straight to the ingest agent."""

    def __init__(self, replica: Replica, ingest: Callable[[Batch], Awaitable[Applied]]) -> None:
        super().__init__(replica)
        self._ingest = ingest
        self._ingesting = asyncio.Lock()

    async def _store(self, slices: AsyncIterator[Batch], guard: Guard) -> Receipt:
        replica, applied = self._replica, Applied()
        async for piece in slices:
            async with self._ingesting:  # so that no `forget` comes between these two
                guard()
                applied += await self._ingest(piece)
        after = token_of(replica.position.offsets)
        await replica.wait_until_committed()
        return Receipt(after, applied)
