"""Copying a topic's records into a file, one a line."""

from contextlib import closing
from typing import IO

from topics.client_errors import BrokerRefusal
from topics.cluster import Cluster
from topics.connections import kafka_errors_explained
from topics.log_reader import END, OLDEST, LogReader

_RECORDS_AT_ONCE = 10_000


async def copy_topic(cluster: Cluster, name: str, file: IO[bytes], since: float = 0) -> None:
    """As far as it now goes, and from what was appended at the Unix time `since`."""
    with closing(cluster), closing(reader := LogReader(cluster, name)):
        if (topic := (await cluster.describe([name])).get(name)) is None:
            raise BrokerRefusal(f"Kafka has no topic {name} that this account may read")
        with kafka_errors_explained(cluster.broker):
            reader.read(topic, range(len(topic.leaders)))
            ends = await reader.look_up(END)
            starts = await reader.look_up(int(since * 1000) or OLDEST)
            reader.offsets = {it: ends[it] if at < 0 else at for it, at in starts.items()}
            while any(reader.offsets[it] < end for it, end in ends.items()):
                for fetched in await reader.fetch():
                    while fetched.position < fetched.end:
                        values = filter(None, (it.value for it in fetched.take(_RECORDS_AT_ONCE)))
                        file.writelines(b" ".join(it.splitlines()) + b"\n" for it in values)
    file.flush()
