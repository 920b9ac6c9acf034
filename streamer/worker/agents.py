"""The Faust app: an ingest agent and a recommend agent, each fed whole batches over a channel.

Faust's own fetching stays off. It costs 100 µs an event, and commits past an event that failed.
Kafka feeds or HTTP fill the channels instead.
"""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any

import faust
from mode.utils.queues import FlowControlEvent, ThrowableQueue

from topics.client_errors import Unavailable


class AgentsOnly(faust.App.BootStrategy):
    enable_kafka = False
    enable_web = False
    enable_sensors = False


class FaustApp(faust.App):
    BootStrategy = AgentsOnly

    def __init__(self, **settings: Any) -> None:
        super().__init__("segue", loop=asyncio.get_running_loop(), **settings)

    async def on_first_start(self) -> None:
        """Make no folders for tables: the state is in Segue's own store."""

    def FlowControlQueue(self, maxsize: int | None = None, **_: Any) -> ThrowableQueue:
        """A stock channel stops at every rebalance, and loses what it holds."""
        return ThrowableQueue(flow_control=FlowControlEvent(initially_suspended=False))


class Agent:
    """A Faust agent that gives each batch on its channel to `handle`, in order.

    Faust would restart an agent that raised, and carry on without the batch. Here the error goes
    to `fail`, which ends the worker, and no later batch is handled.
    """

    def __init__(
        self,
        app: FaustApp,
        name: str,
        handle: Callable[..., Awaitable[Any]],
        fail: Callable[[Exception], None],
    ) -> None:
        self._handle = handle
        self._fail = fail
        self._broken = False
        self._channel = app.channel()
        app.agent(self._channel, name=name)(self._run)

    async def __call__(self, *batch: Any) -> Any:
        """Put a batch on the channel, and wait for what the agent makes of it."""
        result = asyncio.get_running_loop().create_future()
        await self._channel.put((batch, result))
        return await result

    async def _run(self, stream: AsyncIterable) -> None:
        async for batch, result in stream:
            try:
                value = None if self._broken else await self._handle(*batch)
            except Exception as error:
                self._broken = True
                self._fail(error)
            if result.done():
                continue
            if self._broken:
                result.set_exception(Unavailable("the worker has failed: its log says why"))
            else:
                result.set_result(value)
