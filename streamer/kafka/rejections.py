"""Telling producers why a message on the plays topic was refused."""

import asyncio
import logging
import time
from typing import Any

from aiokafka.errors import MessageSizeTooLargeError, TopicAuthorizationFailedError

from streamer.worker.metrics import Metrics
from topics.cluster import Cluster
from topics.connections import REQUEST_SECONDS
from topics.errors import InvalidMessage
from topics.requests import Problem, to_json
from topics.writer import Record, Writer

log = logging.getLogger("segue")

_QUOTED_BYTES = 10_000
_QUIET_SECONDS = 60


class Rejections:
    def __init__(self, cluster: Cluster, metrics: Metrics) -> None:
        self._topic = cluster.settings.rejected_topic
        self._writer = Writer(cluster, self._topic)
        self._metrics = metrics
        self._next_warning = 0.0

    async def aclose(self) -> None:
        await self._writer.close()

    async def report(self, partition: int, refused: list[tuple[Any, str]]) -> None:
        """Return once Kafka has the reasons, so that the log position never passes them unsaid."""
        notices = [_notice(partition, *each) for each in refused]
        whereabouts = f"{self._topic} has the reasons"
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                await self._writer.write(self._topic, 0, notices)
        except TopicAuthorizationFailedError:
            whereabouts = f"this Kafka account may not write the reasons to {self._topic}"
        except MessageSizeTooLargeError:
            whereabouts = f"the reasons are over the max.message.bytes of {self._topic}"
        self._metrics.counts["rejected"] += len(refused)
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _QUIET_SECONDS
            log.warning("Some messages were refused: %s", whereabouts)


def _notice(partition: int, record: Any, reason: str) -> Record:
    notice = {
        "error": Problem(InvalidMessage.code, reason),
        "partition": partition,
        "offset": record.offset,
        "message": (record.value or b"")[:_QUOTED_BYTES].decode(errors="replace"),
    }
    return f"{partition}:{record.offset}".encode(), to_json(notice)
