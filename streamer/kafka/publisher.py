"""Passing on to the plays topic what callers send to a worker."""

from collections.abc import AsyncIterator
from contextlib import suppress

from state.facts.batch import Batch, messages_of
from streamer.worker.backlog import Backlog
from streamer.worker.publishing import Guard, Publisher, Receipt
from streamer.worker.replica import Replica
from topics.client import Client
from topics.client_errors import Overloaded, Unavailable
from topics.positions import Offsets, offsets_of, token_of

_READ_BACK_SECONDS = 2


class KafkaPublisher(Publisher):
    def __init__(self, replica: Replica, backlog: Backlog, client: Client) -> None:
        super().__init__(replica)
        self._backlog = backlog
        self._client = client

    async def _store(self, slices: AsyncIterator[Batch], guard: Guard) -> Receipt:
        offsets: Offsets = {}
        async for piece in slices:
            guard()
            if self._backlog.outage is not None:
                raise Unavailable(self._backlog.outage)
            offsets |= offsets_of(await self._client.publish(messages_of(piece)))
        if self._backlog.caught_up.is_set():
            # Kafka has them, so this is a success even if the worker is slow to read them back.
            with suppress(Unavailable, Overloaded):
                await self._replica.wait_until_seen(offsets, _READ_BACK_SECONDS)
        return Receipt(token_of(offsets))
