"""Answering a request, whether HTTP or Kafka brought it."""

import time
from dataclasses import dataclass

from scoring.circles import Circles
from scoring.engine import Engine
from streamer.settings import Settings
from streamer.worker.backlog import Backlog
from streamer.worker.lifetime import Lifetime
from streamer.worker.metrics import Metrics
from streamer.worker.replica import Replica
from topics.client_errors import Unavailable
from topics.errors import InvalidRequest, SegueError
from topics.positions import offsets_of
from topics.requests import Reply, Request

# The id of the page's requests, whose lists no listener hears.
_PAGE_TRIAL = "page-trial"


@dataclass
class Answerer:
    settings: Settings
    replica: Replica
    backlog: Backlog
    circles: Circles
    metrics: Metrics
    lifetime: Lifetime

    async def engine_for(self, listener: str | None) -> Engine:
        """The engine that may answer this listener's token, or an operator. Use it at once."""
        if listener is None or self.settings.share_listening:
            return self.replica.engine
        return await self.replica.pacer.run_in_turns(self.circles.engine_for(listener))

    def must_wait(self, request: Request) -> bool:
        """Whether the request's `after` is still ahead."""
        return request.after is not None and not self.replica.has_seen(offsets_of(request.after))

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
            if request.after and self.must_wait(request):
                if not self.settings.broker:
                    raise InvalidRequest("after is not a position that this worker has given")
                await replica.wait_until_seen(
                    offsets_of(request.after), self.settings.after_timeout
                )
            if self.lifetime.failure is not None:
                raise Unavailable("the worker has failed: its log says why")
            engine = replica.engine if listener is None else await self.engine_for(listener)
            reply = engine.recommend(request)
        except SegueError as problem:
            metrics.errors[problem.code] += 1
            raise
        model = request.model or "hybrid"
        if request.user is not None and request.id != _PAGE_TRIAL:
            metrics.hit_rates.served(replica.engine.state, request, model, reply.tracks)
        metrics.answered(model, time.perf_counter() - (arrived or now))
        return reply
