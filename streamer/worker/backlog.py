"""How far a worker is behind the plays topic."""

import asyncio

from streamer.worker.replica import Replica
from topics.client_errors import Unavailable
from topics.positions import Offsets


class Backlog:
    """The plays feed keeps it up to date. Without a broker, a worker is always caught up."""

    def __init__(self, replica: Replica, broker: str | None) -> None:
        self._replica = replica
        # Where each partition was last known to end.
        self.ends: Offsets = {}
        # Why Kafka cannot be used now, if it cannot.
        self.outage = f"connecting to Kafka at {broker}" if broker else None
        # Set once the worker has applied what the topic held, and is close behind its end.
        self.caught_up = asyncio.Event()
        if not broker:
            self.caught_up.set()

    def lag(self) -> int:
        offsets = self._replica.position.offsets
        return sum(max(0, end - offsets.get(partition, 0)) for partition, end in self.ends.items())

    def why_not_ready(self) -> str | None:
        if self.outage is None and not self.caught_up.is_set():
            return f"catching up, {self.lag():,} records behind"
        return self.outage

    def check_caught_up(self) -> None:
        if not self.caught_up.is_set():
            raise Unavailable(self.why_not_ready())
