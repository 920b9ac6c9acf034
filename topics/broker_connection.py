"""A connection to one broker, for requests that are safe to send twice."""

import asyncio
from contextlib import suppress
from typing import Any

from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError

Address = tuple[str, int]
ANSWER_SECONDS = 5


class BrokerConnection:
    """It connects when first used, and again whenever the broker has hung up."""

    def __init__(self, address: Address, security: dict[str, Any]) -> None:
        self.address = address
        self._security = security
        self._connection: Any = None
        self._connecting = asyncio.Lock()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()

    async def send(self, request: Any) -> Any:
        if self._is_open():
            # A healthy broker hangs up at the end of a SASL session, which aiokafka never renews.
            with suppress(KafkaConnectionError):
                return await self._connection.send(request)
        async with self._connecting, asyncio.timeout(ANSWER_SECONDS):
            if not self._is_open():
                self._connection = await create_conn(*self.address, **self._security)
        return await self._connection.send(request)

    def _is_open(self) -> bool:
        return self._connection is not None and self._connection.connected()
