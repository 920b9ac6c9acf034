"""Reading a reply topic, and handing each reply to the call that waits for it."""

import asyncio

from topics.client_errors import BrokerRefusal
from topics.cluster import Cluster
from topics.tail import Tail

_SLICE = 1000


class Inbox:
    """A reply's key is its request's id, so other clients' replies are never parsed."""

    def __init__(self, cluster: Cluster, topic: str, partition: int = 0) -> None:
        self._cluster = cluster
        self._topic = topic
        self._partition = partition
        self._waiting: dict[bytes, asyncio.Future] = {}
        self._reading: asyncio.Task | None = None
        self._connecting = asyncio.Lock()

    def __len__(self) -> int:
        return len(self._waiting)

    async def connect(self) -> None:
        """Every reply that is written after this returns will be read."""
        if self._reading is not None and not self._reading.done():
            return
        async with self._connecting:
            if self._reading is not None and not self._reading.done():
                return
            # Workers use no transactions, and another producer's must not hold their replies up.
            tail = Tail(self._cluster, self._topic, [self._partition], {}, committed_only=False)
            try:
                await tail.skip_to_end()
            except BaseException:
                tail.close()
                raise
            self._reading = asyncio.create_task(self._read(tail))
            self._reading.add_done_callback(lambda _: tail.close())

    async def close(self) -> None:
        if self._reading is not None:
            self._reading.cancel()
            await asyncio.wait([self._reading])

    async def receive(self, key: bytes, seconds: float) -> bytes | None:
        """The reply with this key, or None if it does not come in time."""
        loop = asyncio.get_running_loop()
        reply = self._waiting[key] = loop.create_future()
        timer = loop.call_later(seconds, self._deliver, key, None)
        try:
            return await reply
        finally:
            timer.cancel()
            del self._waiting[key]

    def _deliver(self, key: bytes, value: bytes | None) -> None:
        if (reply := self._waiting.get(key)) is not None and not reply.done():
            reply.set_result(value)

    async def _read(self, tail: Tail) -> None:
        try:
            while True:
                for fetched in await tail.fetch():
                    while fetched.position < fetched.end:
                        for record in fetched.take(_SLICE):
                            self._deliver(record.key, record.value)
                        await asyncio.sleep(0)
        except BrokerRefusal as error:
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_exception(error)
