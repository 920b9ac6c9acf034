"""Answering a request, whether HTTP or Kafka brought it."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from scoring.circles import Circles
from scoring.engine import Engine
from scoring.own import ModelFailed
from streamer.kafka.courier import Courier, Question
from streamer.settings import Settings
from streamer.worker.backlog import Backlog
from streamer.worker.lifetime import Lifetime
from streamer.worker.lookups import Lookup
from streamer.worker.metrics import Metrics
from streamer.worker.replica import Replica
from streamer.worker.served_log import ServedLog
from topics.client_errors import TimedOut, Unavailable
from topics.errors import InvalidRequest, SegueError
from topics.positions import offsets_of
from topics.requests import Reply, Request, to_json

log = logging.getLogger("segue")

# The id of the page's requests, whose lists no listener hears.
_PAGE_TRIAL = "page-trial"


def _needs_past(request: Request) -> bool:
    """Whether an answer from the window alone would break a promise."""
    return bool(request.after) or request.mode == "discover"


@dataclass
class Answerer:
    settings: Settings
    replica: Replica
    backlog: Backlog
    circles: Circles
    metrics: Metrics
    lifetime: Lifetime
    served: ServedLog
    # Only on a sharded worker.
    courier: Courier | None = None

    async def engine_for(self, listener: str | None) -> Engine:
        """The engine that may answer this listener's token, or an operator. Use it at once."""
        if listener is None or self.settings.share_listening:
            return self.replica.engine
        return await self.replica.pacer.run_in_turns(self.circles.engine_for(listener))

    def must_wait(self, request: Request) -> bool:
        """Whether the request's `after` is still ahead, or it needs a shard that is not read."""
        return self._is_behind(request) or (_needs_past(request) and self._lacks(request.user))

    def _is_behind(self, request: Request) -> bool:
        return request.after is not None and not self.replica.has_seen(offsets_of(request.after))

    def _lacks(self, user: Any) -> bool:
        if self.courier is None or user is None:
            return False
        return self.courier.shard_of(user) not in self.courier.holdings.held

    async def _wait_for_past(self, user: Any) -> None:
        if self.courier and self._lacks(user):
            shard = self.courier.shard_of(user)
            await self.courier.holdings.wait_for(shard, self.settings.after_timeout)

    def is_elsewhere(self, user: Any) -> bool:
        """Whether another worker has this listener's shard."""
        return self.courier is not None and user is not None and self.courier.is_elsewhere(user)

    async def _ask_owner(self, question: Question, kind: Any) -> Any:
        assert self.courier
        if self.backlog.outage is not None:
            raise TimedOut(self.backlog.outage)
        return await self.courier.ask(question, kind)

    async def recommend_anywhere(self, request: Request, listener: str | None) -> Reply:
        """Pass it on if need be. If the owner cannot be reached, the window may have to do."""
        if not self.is_elsewhere(request.user):
            try:
                return await self.recommend(request, listener=listener)
            except Unavailable:
                # The shard may have moved while the request waited for it.
                if not self.is_elsewhere(request.user):
                    raise
        self.backlog.check_caught_up()
        question = Question(str(request.user), None, Raw(to_json(request)), listener)
        with suppress(*() if _needs_past(request) else [TimedOut]):
            return await self._ask_owner(question, Reply)
        return await self.recommend(request, listener=listener)

    async def look_up_anywhere(self, lookup: Lookup, user: Any, listener: str | None) -> Any:
        if self.is_elsewhere(user):
            with suppress(*() if lookup.needs_past else [TimedOut]):
                return await self._ask_owner(
                    Question(user, lookup, listener=listener), lookup.gives
                )
        return await self.look_up(lookup, user, listener)

    async def look_up(self, lookup: Lookup, user: Any, listener: str | None) -> Any:
        if lookup.needs_past:
            await self._wait_for_past(user)
        return await lookup.run(await self.engine_for(listener), user, self.replica.pacer)

    async def recommend(
        self, request: Request, arrived: float | None = None, listener: str | None = None
    ) -> Reply:
        """Answer at once, unless it `must_wait`. `arrived` is by `time.perf_counter`.

        `listener` is whose token asks, if it is no operator's.
        """
        replica, metrics = self.replica, self.metrics
        replica.pacer.arrivals.append(now := time.perf_counter())
        try:
            self.backlog.check_caught_up()
            if request.after and self._is_behind(request):
                if not self.settings.broker:
                    raise InvalidRequest("after is not a position that this worker has given")
                await replica.wait_until_seen(
                    offsets_of(request.after), self.settings.after_timeout
                )
            if _needs_past(request):
                await self._wait_for_past(request.user)
            if self.lifetime.failure is not None:
                raise Unavailable("the worker has failed: its log says why")
            engine = replica.engine if listener is None else await self.engine_for(listener)
            reply = engine.recommend(request)
        except SegueError as problem:
            metrics.errors[problem.code] += 1
            if isinstance(problem, ModelFailed):
                log.error("%s", problem, exc_info=problem.__cause__)
            raise
        model = str(reply.model)
        if request.id != _PAGE_TRIAL:
            if request.user is not None:
                metrics.hit_rates.served(replica.engine.state, request, model, reply.tracks)
            if self.served.sinks:
                self.served.note(request, reply)
        metrics.answered(model, time.perf_counter() - (arrived or now))
        return reply
