"""Reading one partition of a compacted topic."""

from collections.abc import AsyncGenerator
from contextlib import closing
from typing import Any, NamedTuple

from topics.client_errors import BrokerRefusal
from topics.cluster import Cluster
from topics.log_reader import END, LogReader, TopicChanged
from topics.positions import Offsets

_RECORDS_AT_ONCE = 500


class Stretch(NamedTuple):
    """Committed records that follow each other, and the offset after them."""

    records: list[Any]
    stop: int


async def bounds_of(
    cluster: Cluster, name: str, which: int = END, committed_only: bool = True
) -> Offsets:
    """The OLDEST or END offset of each of a topic's partitions."""
    topic = (await cluster.ensure([name]))[name]
    if None in topic.leaders:
        raise TopicChanged(f"{name}[{topic.leaders.index(None)}] has no leader")
    with closing(LogReader(cluster, name, committed_only=committed_only)) as reader:
        reader.read(topic, range(len(topic.leaders)))
        return await reader.look_up(which)


class Partition(NamedTuple):
    cluster: Cluster
    topic: str
    number: int

    async def end(self) -> int:
        """It counts open transactions, so a reader who gets there has missed no earlier commit."""
        return (await bounds_of(self.cluster, self.topic, committed_only=False))[self.number]

    async def read(self, start: int, stop: float) -> AsyncGenerator[Stretch]:
        """The records from one offset to another, as they come. Close it afterwards."""
        with closing(LogReader(self.cluster, self.topic)) as reader:
            reader.read((await self.cluster.ensure([self.topic]))[self.topic], [self.number])
            reader.offsets[self.number] = start
            while start < stop:
                for fetched in await reader.fetch():
                    while fetched.position < fetched.end and start < stop:
                        records = [it for it in fetched.take(_RECORDS_AT_ONCE) if it.offset < stop]
                        self._check(records)
                        start = int(min(fetched.position, stop))
                        yield Stretch(records, start)

    def _check(self, records: list[Any]) -> None:
        for record in records:
            if fault := getattr(record, "fault", None):
                raise BrokerRefusal(
                    f"Kafka's copy of {self.topic}[{self.number}] cannot be read at offset"
                    f" {record.offset} ({fault}): repair it"
                )
