"""The window topic's small partition, which says how far the shards and the snapshot have got."""

import math
from contextlib import aclosing

from msgspec import Struct, msgpack

from state.past.marks import Mark
from state.past.shards import Sharding
from state.settings import TableSettings
from streamer.shards.partition import Partition
from topics.cluster import Cluster

# The window topic's partitions.
BLOCKS, PROGRESS = 0, 1
SNAPSHOTS_KEY = b"snapshots"


class Published(Struct, frozen=True, kw_only=True):
    """A whole snapshot, at a mark that every shard has been written up to."""

    mark: Mark
    taken_at: float
    format: int
    tables: TableSettings
    sharding: Sharding
    # Its records' offsets and keys, each from the first up to the second, and their bytes.
    offsets: tuple[int, int]
    keys: tuple[int, int]
    size: int


class Snapshots(Struct, frozen=True):
    """Blocks have keys that count up. Those that have no tombstone are below `next_key`."""

    published: Published | None = None
    next_key: int = 0


def mark_key(topic: str, shard: int) -> bytes:
    """With the listeners topic's id, since a mark is void once that has been deleted."""
    return f"{topic}-{shard}".encode()


class Progress:
    def __init__(self, cluster: Cluster) -> None:
        self._partition = Partition(cluster, cluster.settings.window_topic, PROGRESS)
        self._marks: dict[bytes, bytes] = {}
        self.snapshots = Snapshots()

    def mark_of(self, topic: str, shard: int) -> Mark:
        found = self._marks.get(mark_key(topic, shard))
        return msgpack.decode(found, type=Mark) if found else Mark()

    async def read(self) -> None:
        """All that has been committed."""
        start = 0
        # Compaction may put a record's successor past the end.
        for _ in range(2):
            await self._read(start, start := await self._partition.end())

    async def follow(self) -> None:
        await self._read(0, math.inf)

    async def _read(self, start: int, stop: float) -> None:
        async with aclosing(self._partition.read(start, stop)) as stretches:
            async for stretch in stretches:
                self._marks |= {record.key: record.value for record in stretch.records}
                if found := self._marks.pop(SNAPSHOTS_KEY, None):
                    self.snapshots = msgpack.decode(found, type=Snapshots)
