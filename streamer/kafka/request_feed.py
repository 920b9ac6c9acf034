"""Taking this worker's share of the requests, and handing it to the recommend agent."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import InconsistentGroupProtocolError, InvalidSessionTimeoutError, KafkaError

from streamer.kafka.group import Group, Share
from streamer.kafka.group_driver import REBALANCE_SECONDS, Places
from streamer.kafka.outbox import Outbox
from streamer.kafka.responder import Responder
from streamer.worker.backlog import Backlog
from topics.client_errors import BrokerRefusal, Unavailable
from topics.cluster import Cluster
from topics.connections import REQUEST_SECONDS, kafka_errors_explained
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
_COMMIT_SECONDS = 1


class RequestFeed:
    """A reader of its own, so that a backlog of plays never stands before a request.

    It commits only what has been answered, so the next worker answers what a killed one had taken.
    """

    def __init__(
        self,
        cluster: Cluster,
        group: Group,
        backlog: Backlog,
        outbox: Outbox,
        responder: Responder,
        recommend: Callable[[list[Fetched], str], Awaitable[Any]],
    ) -> None:
        self._backlog = backlog
        self._cluster = cluster
        self._group = group
        self._name = cluster.settings.group
        self._outbox = outbox
        self._responder = responder
        self._recommend = recommend
        # How far this share has been handed to the agent, and how far that is committed.
        self._taken: Places = {}
        self._committed: Places = {}
        self._taking = asyncio.Lock()
        self._stopping = self._warned = False
        self._trouble: str | None = f"joining the group {self._name}"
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
        """Make `run` answer what it has taken, leave the group and return."""
        self._stopping = True

    async def run(self) -> None:
        for seconds in _SESSION_SECONDS:
            if await self._serve(seconds):
                return
        raise BrokerRefusal(
            f"Kafka allows the group {self._name} no session timeout that Segue can use."
            " Set the brokers' group.min.session.timeout.ms to 6000"
        )

    async def _serve(self, session_seconds: int) -> bool:
        """Whether it was stopped. Otherwise the broker refuses sessions of this length."""
        while not self._stopping:
            await self._backlog.caught_up.wait()
            try:
                with kafka_errors_explained(self._cluster.broker):
                    await self._outbox.connect()
                    async with self._group.joined(session_seconds, self._hand_over):
                        try:
                            await self._take_shares()
                        except InvalidSessionTimeoutError:
                            return False
                        except KafkaError as problem:
                            await self._turned_away(problem)
            except Unavailable as problem:
                self._note_trouble(str(problem))
                self._trouble_may_pass = False
            if not self._stopping:
                self._group.give_up_shards()
                await asyncio.sleep(_RETRY_SECONDS)
        return True

    async def _turned_away(self, problem: KafkaError) -> None:
        if isinstance(problem, InconsistentGroupProtocolError):
            await self._group.terms.check(self._cluster)
            if self._group.terms.awaits_older_workers:
                # They answer over Kafka until the last has stopped, so an upgrade can roll on.
                return self._note_trouble(None)
        raise Unavailable(f"the group {self._name}: {problem}") from None

    @property
    def _should_take(self) -> bool:
        return self._backlog.caught_up.is_set() and not self._stopping

    async def _take_shares(self) -> None:
        self._taken = {}
        while self._should_take:
            if (share := self._group.share()) is not None:
                await self._take(share)
                continue
            if self._group.is_admitted():
                self._note_trouble(f"the group {self._name} is still sharing them out")
                self._trouble_may_pass |= self._troubled_for > _JOIN_SECONDS
            else:
                self._note_trouble(
                    f"no coordinator has let this worker into the group {self._name}"
                )
            await asyncio.sleep(_POLL_SECONDS)
        await self._responder.finish_waiting_requests()
        await self._hand_over()

    async def _take(self, share: Share) -> None:
        committed = self._committed = await self._group.committed(share, REQUEST_SECONDS)
        # In a partition that stays, what is waiting to be answered is not taken again.
        self._taken = committed | {
            place: offset
            for place, offset in self._taken.items()
            if place in share and offset > committed.get(place, 0)
        }
        self._note_trouble(None)
        tails = {}
        for topic in {place.topic for place in share}:
            partitions = [place.partition for place in share if place.topic == topic]
            offsets = {it.partition: at for it, at in self._taken.items() if it.topic == topic}
            tails[topic] = Tail(self._cluster, topic, partitions, offsets, committed_only=True)
        following = [asyncio.create_task(self._follow(share, topic, tails)) for topic in tails]
        tasks = [*following, asyncio.create_task(self._keep_committing(share))]
        try:
            done, _ = await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
            async with self._taking:
                done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _has(self, share: Share) -> bool:
        return self._should_take and self._group.share() is share

    async def _follow(self, share: Share, topic: str, tails: dict[str, Tail]) -> None:
        with closing(tails[topic]) as tail:
            while True:
                self._outbox.check_writable()
                fetched = await tail.fetch()
                async with self._taking:
                    if not self._has(share):
                        return
                    self._note_trouble(
                        next((it.trouble for it in tails.values() if it.trouble), None)
                    )
                    if fetched:
                        await self._recommend(fetched, topic)
                        for each in fetched:
                            self._taken[TopicPartition(topic, each.partition)] = each.end

    async def _keep_committing(self, share: Share) -> None:
        while self._has(share):
            # With no share, only this notices the next rebalance.
            await asyncio.sleep(_COMMIT_SECONDS if share else _POLL_SECONDS)
            await self._commit()

    async def _hand_over(self) -> None:
        async with self._taking:
            await self._commit()

    async def _commit(self) -> None:
        """If it fails, the worst that follows is a second reply."""
        offsets = self._responder.answered_of(self._taken)
        if news := {it: at for it, at in offsets.items() if at != self._committed.get(it)}:
            with suppress(KafkaError, Unavailable, TimeoutError):
                await self._outbox.flush(_COMMIT_SECONDS)
                await self._group.commit(news, _COMMIT_SECONDS)
                self._committed |= news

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
