"""Taking this worker's share of the requests topic, and handing it to the recommend agent."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any

from aiokafka.errors import InvalidSessionTimeoutError, KafkaError

from streamer.kafka.plays_feed import RETRY_SECONDS, PlaysFeed
from streamer.kafka.responder import Responder
from streamer.worker.membership import REBALANCE_SECONDS, Membership
from topics.client_errors import BrokerRefusal, Unavailable
from topics.cluster import Cluster
from topics.connections import REQUEST_SECONDS, explained, started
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


class RequestFeed:
    """A reader of its own, so that a backlog of plays never stands before a request."""

    def __init__(
        self,
        cluster: Cluster,
        responder: Responder,
        recommend: Callable[[list[Fetched]], Awaitable[Any]],
        plays: PlaysFeed,
    ) -> None:
        self._plays = plays
        self._cluster = cluster
        self._group = cluster.settings.group
        self._responder = responder
        self._recommend = recommend
        self._stopping = self._warned = False
        self._trouble: str | None = f"joining the group {self._group}"
        self._troubled_since: float | None = None
        # Whether the trouble may be a passing one.
        self._excused = False

    def readiness(self) -> str | None:
        """Why the worker is not getting its requests, unless that has only just begun."""
        if self._trouble is None or (self._excused and self._troubled_for < _PATIENCE_SECONDS):
            return None
        return f"not taking requests: {self._trouble}"

    @property
    def _troubled_for(self) -> float:
        return 0 if self._troubled_since is None else time.monotonic() - self._troubled_since

    def stop(self) -> None:
        """Make `run` answer what it has taken, leave the group and return."""
        self._stopping = True

    async def run(self) -> None:
        try:
            for seconds in _SESSION_SECONDS:
                if await self._serve(seconds):
                    return
            raise BrokerRefusal(
                f"Kafka allows the group {self._group} no session timeout that Segue can use."
                " Set the brokers' group.min.session.timeout.ms to 6000"
            )
        finally:
            await self._responder.aclose()

    async def _serve(self, session_seconds: int) -> bool:
        """Whether it was stopped. Otherwise the broker refuses sessions of this length."""
        while not self._stopping:
            await self._plays.caught_up.wait()
            try:
                with explained(self._cluster.broker):
                    await self._responder.connect()
                    async with started(Membership(self._cluster, session_seconds)) as member:
                        try:
                            await self._take_shares(member)
                        except InvalidSessionTimeoutError:
                            return False
                        except KafkaError as problem:
                            raise Unavailable(f"the group {self._group}: {problem}") from None
            except Unavailable as problem:
                self._note(str(problem))
                self._excused = False
                await asyncio.sleep(RETRY_SECONDS)
        return True

    @property
    def _wanted(self) -> bool:
        return self._plays.caught_up.is_set() and not self._stopping

    async def _take_shares(self, member: Membership) -> None:
        while self._wanted:
            if (share := member.share()) is not None:
                await self._take(member, share)
                continue
            if member.is_admitted:
                self._note(f"the group {self._group} is still sharing them out")
                self._excused |= self._troubled_for > _JOIN_SECONDS
            else:
                self._note(f"no coordinator has let this worker into the group {self._group}")
            await asyncio.sleep(_POLL_SECONDS)

    async def _take(self, member: Membership, share: Any) -> None:
        partitions = [place.partition for place in share.tps]
        async with asyncio.timeout(REQUEST_SECONDS):
            offsets = await member.committed(share)
        self._note(None)
        topic = self._cluster.settings.requests_topic
        with closing(Tail(self._cluster, topic, partitions, offsets, committed_only=True)) as tail:
            while self._wanted:
                self._responder.check()
                fetched = await (tail.fetch() if partitions else asyncio.sleep(RETRY_SECONDS, []))
                if member.share() is not share:
                    return
                self._note(tail.trouble)
                if fetched:
                    for each in fetched:
                        member.taken(each.partition, each.end)
                    await self._recommend(fetched)

    def _note(self, trouble: str | None) -> None:
        self._trouble = trouble
        if trouble is None:
            if self._warned:
                log.info("Taking requests")
            self._troubled_since, self._excused, self._warned = None, True, False
        elif self._troubled_since is None or self._plays.outage is not None:
            # The plays feed reports an outage, so only what outlasts one counts here.
            self._troubled_since = time.monotonic()
        elif self._troubled_for > _PATIENCE_SECONDS and not self._warned:
            log.warning("Not taking requests: %s", trouble)
            self._warned = True
