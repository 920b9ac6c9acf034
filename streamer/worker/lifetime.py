"""When a worker should stop, and the fault that stopped it."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager


class Lifetime:
    def __init__(self) -> None:
        # Set when the worker should stop; `failure` says why, if that was a fault.
        self.ended = asyncio.Event()
        self.failure: Exception | None = None

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.ended.set()

    def start(self, work: Coroutine) -> asyncio.Task:
        """An error in the work ends the worker."""

        def check(task: asyncio.Task) -> None:
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self.fail(error)

        task = asyncio.create_task(work)
        task.add_done_callback(check)
        return task

    @asynccontextmanager
    async def task(self, work: Coroutine) -> AsyncIterator[asyncio.Task]:
        """Start some work, for the length of a block."""
        task = self.start(work)
        try:
            yield task
        finally:
            task.cancel()
            await asyncio.wait([task])
