"""One worker, embedded or on Kafka, as HTTP and the agents see it."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from scoring.circles import Circles
from scoring.engine import Applied, Engine
from state.facts.batch import Batch, Plays, batch_of, messages_of, size_of
from state.facts.stamps import Arrival
from streamer.durable import DurableEngine
from streamer.kafka.link import KafkaLink
from streamer.settings import Settings
from streamer.tokens import TokenError, TokenFile
from streamer.worker.app import Agent, App
from streamer.worker.metrics import Metrics
from streamer.worker.replica import Replica
from topics.client_errors import Overloaded, Unavailable
from topics.errors import InvalidRequest, SegueError
from topics.messages import Forget, Message
from topics.positions import LogPosition, Offsets, offsets_of, token_of
from topics.requests import Reply, Request
from topics.stats import Stats

log = logging.getLogger("segue")

# Callers are told to try again while this many messages, or calls, wait to be stored.
MOST_MESSAGES_IN_FLIGHT = 500_000
MOST_CALLS_IN_FLIGHT = 2000
_SEEN_SECONDS = 2
_MESSAGES_AT_ONCE = 2000
# The id of the page's requests, whose lists no listener hears.
_PAGE_TRIAL = "page-trial"


class Receipt(Struct, omit_defaults=True):
    """`applied` is known only without a broker."""

    after: str
    applied: Applied | None = None


class Service:
    """Make it on a running loop, and use it inside `running()`."""

    def __init__(self, settings: Settings, durable: DurableEngine) -> None:
        self.settings = settings
        self.engine = durable.engine
        self.tokens = TokenFile.of(settings)
        self.local_token = secrets.token_urlsafe(32)
        # For the link that opens the page.
        self.sign_in_code = secrets.token_urlsafe(18)
        self._circles = Circles(self.engine)
        # Set when the worker should stop; `failure` says why, if that was a fault.
        self.ended = asyncio.Event()
        self.failure: Exception | None = None
        # A reason to report not ready, apart from Kafka's.
        self.not_ready: str | None = None
        # What the page should say about the data, such as that it is invented.
        self.notice: str | None = None
        self.meter = Metrics(self._gauges)
        self.replica = Replica(durable, self.fail)
        self.has_seen = self.replica.has_seen
        self.app = App()
        self.ingest = Agent(self.app, "ingest", self._apply, self.fail)
        self._kafka = KafkaLink(self, settings.broker) if settings.broker else None
        self._ingesting = asyncio.Lock()
        self._messages_in_flight = self._calls_in_flight = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as exits:
            exits.push_async_callback(self.replica.aclose)
            await self._drop_ended_tokens()
            await exits.enter_async_context(self.app)
            await exits.enter_async_context(self.task(self.replica.keep_checkpointing(self._lag)))
            if self._kafka is not None:
                await exits.enter_async_context(self._kafka.running())
            yield

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.ended.set()

    @asynccontextmanager
    async def task(self, work: Coroutine) -> AsyncIterator[asyncio.Task]:
        """Run some work for the length of a block. An error in it ends the worker."""

        def check(task: asyncio.Task) -> None:
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self.fail(error)

        task = asyncio.create_task(work)
        task.add_done_callback(check)
        try:
            yield task
        finally:
            task.cancel()
            await asyncio.wait([task])

    def readiness(self) -> str | None:
        """None when ready, otherwise why not."""
        if self.ended.is_set():
            return "stopping"
        return (self._kafka and self._kafka.readiness()) or self.not_ready

    def check_caught_up(self) -> None:
        if self._kafka is not None and not self._kafka.plays.caught_up.is_set():
            raise Unavailable(self._kafka.readiness())

    async def engine_for(self, listener: str | None) -> Engine:
        """The engine that may answer this listener's token, or an operator. Use it at once."""
        if listener is None or self.settings.share_listening:
            return self.engine
        return await self.replica.pacer.share(self._circles.engine_for(listener))

    async def publish(
        self, messages: list[Message], guard: Callable[[], object] = tuple
    ) -> Receipt:
        """On return they are durable, in the store or in Kafka, and answers here have seen them.

        `guard` is called before each slice is stored, and may refuse the rest.
        """
        batch = batch_of(messages[:_MESSAGES_AT_ONCE])
        for start in range(_MESSAGES_AT_ONCE, len(messages), _MESSAGES_AT_ONCE):
            await self.replica.pacer.give_way()
            batch += batch_of(messages[start : start + _MESSAGES_AT_ONCE])
        return await self.publish_batch(batch, guard)

    async def publish_batch(self, batch: Batch, guard: Callable[[], object] = tuple) -> Receipt:
        with self._admitted(batch):
            if self._kafka is not None:
                return await self._publish_to(self._kafka, batch, guard)
            applied = Applied()
            async for piece in self._in_slices(batch):
                async with self._ingesting:  # so that no `forget` comes between these two
                    guard()
                    applied += await self.ingest(piece)
            after = token_of(self.replica.position.offsets)
            await self.replica.committed()
            return Receipt(after, applied)

    async def _publish_to(
        self, kafka: KafkaLink, batch: Batch, guard: Callable[[], object]
    ) -> Receipt:
        offsets: Offsets = {}
        async for piece in self._in_slices(batch):
            guard()
            offsets |= offsets_of(await kafka.publish(messages_of(piece)))
        if kafka.plays.caught_up.is_set():
            # Kafka has them, so this is a success even if the worker is slow to read them back.
            with suppress(Unavailable, Overloaded):
                await self.replica.seen(offsets, _SEEN_SECONDS)
        return Receipt(token_of(offsets))

    async def _in_slices(self, batch: Batch) -> AsyncIterator[Batch]:
        pacer = self.replica.pacer
        piece: Batch = []
        room = pacer.slice_size
        for part in batch:
            done, size = 0, size_of(part)
            while done < size:
                if not room:
                    yield piece
                    await pacer.give_way()
                    piece, room = [], pacer.slice_size
                count = min(room, size - done)
                if isinstance(part, Plays) and count < size:
                    piece.append(part.take(slice(done, done + count)))
                else:
                    piece.append(part)
                done, room = done + count, room - count
        if piece:
            yield piece

    @contextmanager
    def _admitted(self, batch: Batch) -> Iterator[None]:
        if (
            self._messages_in_flight >= MOST_MESSAGES_IN_FLIGHT
            or self._calls_in_flight >= MOST_CALLS_IN_FLIGHT
        ):
            raise Overloaded("too many plays are waiting to be stored: try again shortly")
        size = sum(map(size_of, batch))
        self._messages_in_flight += size
        self._calls_in_flight += 1
        try:
            yield
        finally:
            self._messages_in_flight -= size
            self._calls_in_flight -= 1

    async def _apply(
        self, batch: Batch, position: LogPosition | None = None, arrival: Arrival | None = None
    ) -> Applied:
        """The ingest agent's work. Without a broker, the position counts the batches."""
        if position is None:
            position = LogPosition(offsets={0: self.replica.position.offsets.get(0, 0) + 1})
        with self.meter.hit_rates.watching(self.engine.state, batch):
            applied = await self.replica.apply(batch, position, arrival)
        self._circles.note(batch)
        self.meter.applied(applied)
        if Forget in map(type, batch):
            await self._drop_ended_tokens()
        self.replica.reach(position)
        return applied

    async def _drop_ended_tokens(self) -> None:
        """They are refused in any case, but the file holds their listeners' names."""
        try:
            await asyncio.to_thread(
                TokenFile(self.tokens.path).drop_ended, self.engine.state.ledger
            )
        except (TokenError, OSError) as problem:
            log.warning("Forgotten listeners' names may stay in the token file: %s", problem)

    async def recommend(
        self, request: Request, arrived: float | None = None, listener: str | None = None
    ) -> Reply:
        """Answer at once, unless `after` is still ahead. `arrived` is by `time.perf_counter`.

        `listener` is whose token asks, if it is no operator's.
        """
        self.replica.pacer.arrivals.append(now := time.perf_counter())
        try:
            self.check_caught_up()
            if request.after and not self.has_seen(offsets := offsets_of(request.after)):
                if self._kafka is None:
                    raise InvalidRequest("after is not a position that this worker has given")
                await self.replica.seen(offsets, self.settings.after_timeout)
            if self.failure is not None:
                raise Unavailable("the worker has failed: its log says why")
            engine = self.engine if listener is None else await self.engine_for(listener)
            reply = engine.recommend(request)
        except SegueError as problem:
            self.meter.errors[problem.code] += 1
            raise
        model = request.model or "hybrid"
        if request.user is not None and request.id != _PAGE_TRIAL:
            self.meter.hit_rates.served(self.engine.state, request, model, reply.tracks)
        self.meter.answered(model, time.perf_counter() - (arrived or now))
        return reply

    async def backup(self, path: Path) -> None:
        await self.replica.pacer.run(self.replica.durable.backup(path))

    async def digest(self) -> str:
        return await self.replica.pacer.share(self.replica.durable.digest())

    def count_rejected(self, count: int) -> None:
        self.meter.counts["rejected"] += count

    def stats(self) -> Stats:
        return self.engine.stats()

    def figures(self) -> dict[str, Any]:
        """Live figures by name, and each model's hit rate under `hit_rates`."""
        return self.meter.figures()

    def metrics(self) -> bytes:
        """Prometheus's text format."""
        return self.meter.text()

    def _lag(self) -> int:
        return self._kafka.plays.lag if self._kafka else 0

    def _gauges(self) -> dict[str, float]:
        stats = self.stats()
        return {
            "ready": int(self.readiness() is None),
            "lag": self._lag(),
            "checkpoint_age_seconds": self.replica.durable.checkpoint_age,
            **{name: getattr(stats, name) for name in ("plays", "users", "tracks", "sessions")},
        }
