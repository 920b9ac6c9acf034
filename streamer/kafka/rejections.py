"""Telling producers why a message in Kafka was refused."""

import asyncio
import logging
import time
from collections import Counter
from typing import Any

from aiokafka.errors import MessageSizeTooLargeError, TopicAuthorizationFailedError

from topics.cluster import Cluster
from topics.connections import REQUEST_SECONDS
from topics.errors import InvalidMessage
from topics.requests import Problem, to_json
from topics.writer import Record, Writer

log = logging.getLogger("segue")

_QUOTED_BYTES = 10_000
_QUIET_SECONDS = 60


class Rejections:
    def __init__(self, cluster: Cluster, counts: Counter[str], source: str) -> None:
        """`source` is the topic that the refused records are in."""
        self._source = source
        self._topic = cluster.settings.rejected_topic
        self._writer = Writer(cluster, self._topic)
        self._counts = counts
        self._next_warning = 0.0

    async def aclose(self) -> None:
        await self._writer.close()

    async def report(self, partition: int, refused: list[tuple[Any, str]]) -> None:
        """Return once Kafka has the reasons, so that the log position never passes them unsaid."""
        notices = [_notice(self._source, partition, *each) for each in refused]
        whereabouts = f"{self._topic} has the reasons"
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                await self._writer.write(self._topic, 0, notices)
        except TopicAuthorizationFailedError:
            whereabouts = f"this Kafka account may not write the reasons to {self._topic}"
        except MessageSizeTooLargeError:
            whereabouts = f"the reasons are over the max.message.bytes of {self._topic}"
        self._counts["rejected"] += len(refused)
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _QUIET_SECONDS
            log.warning("Some messages in %s were refused: %s", self._source, whereabouts)


def _notice(topic: str, partition: int, record: Any, reason: str) -> Record:
    notice = {
        "error": Problem(InvalidMessage.code, reason),
        "topic": topic,
        "partition": partition,
        "offset": record.offset,
        "message": (record.value or b"")[:_QUOTED_BYTES].decode(errors="replace"),
    }
    return f"{partition}:{record.offset}".encode(), to_json(notice)
