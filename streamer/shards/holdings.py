"""The shards whose listeners a worker holds, as its assignment changes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from topics.client_errors import Unavailable


class Holdings:
    def __init__(self) -> None:
        self._assigned: frozenset[int] = frozenset()
        self._changed = asyncio.Event()

    @property
    def held(self) -> frozenset[int]:
        """Those that are read and current. A shard that was lost stays for a few seconds."""
        return self._assigned

    @property
    def restoring(self) -> frozenset[int]:
        return self._assigned - self.held

    def assign(self, shards: frozenset[int]) -> None:
        """Call it with each whole new assignment, and not for the pause of a rebalance."""
        self._assigned = shards
        self._changed.set()

    async def wait_for(self, shard: int, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                while shard not in self.held:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise Unavailable(
                f"after {seconds:g} s this worker is still reading the listener's shard: try again"
            ) from None

    def why_not_ready(self) -> str | None:
        return f"reading {len(self.restoring)} shards" if self.restoring else None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield
