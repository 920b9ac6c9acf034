"""Taking this worker's share of the requests topic, and handing it to the recommend agent."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any

from aiokafka.errors import InvalidSessionTimeoutError, KafkaError

from streamer.kafka.membership import REBALANCE_SECONDS, Membership
from streamer.kafka.outbox import Outbox
from streamer.worker.backlog import Backlog
from topics.client_errors import BrokerRefusal, Unavailable
from topics.cluster import Cluster
from topics.connections import REQUEST_SECONDS, kafka_errors_explained, started
from topics.fetched import Fetched
from topics.tail import Tail

log = logging.getLogger("segue")

# A killed worker's share waits for its session to end. A broker tells its bounds only to an
# administrator, so these are tried in turn, from the least that it allows by default.
_SESSION_SECONDS = (6, 10, 15, 20, 30, 45, 60, 120, 300, 1800, 5, 3)
# A rebalance, or a change of leader, is over sooner than this.
_PATIENCE_SECONDS = REBALANCE_SECONDS + 4
# A killed worker holds up its group for a while. A new worker's HTTP need not wait for that.
_JOIN_SECONDS = 2
_POLL_SECONDS = 0.02
_RETRY_SECONDS = 0.5


class RequestFeed:
    """A reader of its own, so that a backlog of plays never stands before a request."""

    def __init__(
        self,
        cluster: Cluster,
        backlog: Backlog,
        outbox: Outbox,
        recommend: Callable[[list[Fetched]], Awaitable[Any]],
    ) -> None:
        self._backlog = backlog
        self._cluster = cluster
        self._group = cluster.settings.group
        self._outbox = outbox
        self._recommend = recommend
        self._stopping = self._warned = False
        self._trouble: str | None = f"joining the group {self._group}"
        self._troubled_since: float | None = None
        self._trouble_may_pass = False

    def why_not_ready(self) -> str | None:
        """Why the worker is not getting its requests, unless that has only just begun."""
        is_excused = self._trouble_may_pass and self._troubled_for < _PATIENCE_SECONDS
        if self._trouble is None or is_excused:
            return None
        return f"not taking requests: {self._trouble}"

    @property
    def _troubled_for(self) -> float:
        return 0 if self._troubled_since is None else time.monotonic() - self._troubled_since

    def stop(self) -> None:
        """Make `run` hand over what it has taken, leave the group and return."""
        self._stopping = True

    async def run(self) -> None:
        for seconds in _SESSION_SECONDS:
            if await self._serve(seconds):
                return
        raise BrokerRefusal(
            f"Kafka allows the group {self._group} no session timeout that Segue can use."
            " Set the brokers' group.min.session.timeout.ms to 6000"
        )

    async def _serve(self, session_seconds: int) -> bool:
        """Whether it was stopped. Otherwise the broker refuses sessions of this length."""
        while not self._stopping:
            await self._backlog.caught_up.wait()
            try:
                with kafka_errors_explained(self._cluster.broker):
                    await self._outbox.connect()
                    async with started(Membership(self._cluster, session_seconds)) as member:
                        try:
                            await self._take_shares(member)
                        except InvalidSessionTimeoutError:
                            return False
                        except KafkaError as problem:
                            raise Unavailable(f"the group {self._group}: {problem}") from None
            except Unavailable as problem:
                self._note_trouble(str(problem))
                self._trouble_may_pass = False
                await asyncio.sleep(_RETRY_SECONDS)
        return True

    @property
    def _should_take(self) -> bool:
        return self._backlog.caught_up.is_set() and not self._stopping

    async def _take_shares(self, member: Membership) -> None:
        while self._should_take:
            if (share := member.share()) is not None:
                await self._take(member, share)
                continue
            if member.is_admitted:
                self._note_trouble(f"the group {self._group} is still sharing them out")
                self._trouble_may_pass |= self._troubled_for > _JOIN_SECONDS
            else:
                self._note_trouble(
                    f"no coordinator has let this worker into the group {self._group}"
                )
            await asyncio.sleep(_POLL_SECONDS)

    async def _take(self, member: Membership, share: Any) -> None:
        partitions = [place.partition for place in share.tps]
        async with asyncio.timeout(REQUEST_SECONDS):
            offsets = await member.committed(share)
        self._note_trouble(None)
        topic = self._cluster.settings.requests_topic
        with closing(Tail(self._cluster, topic, partitions, offsets, committed_only=True)) as tail:
            while self._should_take:
                self._outbox.check_writable()
                fetched = await (tail.fetch() if partitions else asyncio.sleep(_RETRY_SECONDS, []))
                if member.share() is not share:
                    return
                self._note_trouble(tail.trouble)
                if fetched:
                    for each in fetched:
                        member.taken(each.partition, each.end)
                    await self._recommend(fetched)

    def _note_trouble(self, trouble: str | None) -> None:
        self._trouble = trouble
        if trouble is None:
            if self._warned:
                log.info("Taking requests")
            self._troubled_since, self._trouble_may_pass, self._warned = None, True, False
        elif self._troubled_since is None or self._backlog.outage is not None:
            # The plays feed reports an outage, so only what outlasts one counts here.
            self._troubled_since = time.monotonic()
        elif self._troubled_for > _PATIENCE_SECONDS and not self._warned:
            log.warning("Not taking requests: %s", trouble)
            self._warned = True
