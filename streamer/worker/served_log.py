"""Logging the lists that a worker serves, a while after their replies have gone."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from aiokafka.errors import KafkaError

from topics.errors import SegueError
from topics.requests import Reply, Request
from topics.served import Served

log = logging.getLogger("segue")

Sink = Callable[[list[Served]], Awaitable[object]]

_PAUSE_SECONDS, _LAST_SECONDS = 0.05, 3
_MOST_WAITING_TRACKS = 2_000_000
_AT_ONCE = 500


class ServedLog:
    """While a sink fails, lists wait, up to a bound. Beyond it they are dropped and counted."""

    def __init__(self, counts: Counter[str]) -> None:
        self.sinks: list[Sink] = []
        self._counts = counts
        self._waiting: list[Served] = []
        self._room = _MOST_WAITING_TRACKS
        self._is_failing = False

    def note(self, request: Request, reply: Reply) -> None:
        if self._room > 0:
            self._waiting.append(Served.of(request, reply, time.time()))
            self._room -= len(reply.tracks) + 10
        else:
            self._counts["lists_unlogged"] += 1

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(20 * _PAUSE_SECONDS if self._is_failing else _PAUSE_SECONDS)
                await self._flush()
        finally:
            await asyncio.wait([asyncio.create_task(self._flush())], timeout=_LAST_SECONDS)

    async def _flush(self) -> None:
        while some := self._waiting[:_AT_ONCE]:
            try:
                for sink in self.sinks:
                    await sink(some)
            except (OSError, SegueError, KafkaError) as problem:
                if not self._is_failing:
                    log.warning("Served lists cannot be logged for now: %s", problem)
                self._is_failing = True
                return
            self._is_failing = False
            del self._waiting[: len(some)]
            self._room += sum(len(it.tracks) + 10 for it in some)
            await asyncio.sleep(0)
