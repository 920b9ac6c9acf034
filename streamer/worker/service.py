"""One worker, embedded or on Kafka: its parts put together, and started in order."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from typing import TYPE_CHECKING

from scoring.circles import Circles
from scoring.lineup import Lineup
from streamer.durable import DurableEngine
from streamer.kafka.group import GroupApp
from streamer.kafka.link import KafkaLink
from streamer.kafka.served_topic import ServedTopic
from streamer.served_file import append_served
from streamer.settings import Settings
from streamer.tokens import TokenFile
from streamer.worker.agents import Agent, FaustApp
from streamer.worker.answering import Answerer
from streamer.worker.backlog import Backlog
from streamer.worker.ingesting import Ingester
from streamer.worker.lifetime import Lifetime
from streamer.worker.metrics import Metrics
from streamer.worker.publishing import EmbeddedPublisher
from streamer.worker.replica import Replica
from streamer.worker.served_log import ServedLog
from topics.cluster import Cluster
from topics.served import Served

if TYPE_CHECKING:
    from streamer.subsonic.link import Link

log = logging.getLogger("segue")

STARTING = "starting"
# Reads the settings again, from where they came.
Reread = Callable[[], Settings]


class Service:
    """Make it on a running loop, and use it inside `running()`."""

    def __init__(
        self, settings: Settings, durable: DurableEngine, reread: Reread | None = None
    ) -> None:
        self._read_settings, self._reloading = reread or (lambda: settings), asyncio.Lock()
        self.settings = settings
        self.durable = durable
        self.engine = durable.engine
        self.tokens = TokenFile.of(settings)
        # For whoever can read the data folder.
        self.owner_token = secrets.token_urlsafe(32)
        # For the link that opens the page.
        self.sign_in_code = secrets.token_urlsafe(18)
        # What the page should say about the data, such as that it is invented.
        self.notice: str | None = None
        self.is_starting = True
        # Tells this start from others.
        self.run = secrets.randbits(32)
        # Set by whoever starts it.
        self.subsonic: Link | None = None

        self.lifetime = lifetime = Lifetime()
        self.metrics = metrics = Metrics(self._readings)
        self.replica = replica = Replica(durable, lifetime.fail)
        self.backlog = backlog = Backlog(replica, settings.broker)
        self.pacer = replica.pacer
        circles = Circles(self.engine)
        self._served = served = ServedLog(metrics.counts)
        if settings.log_served:
            served.sinks.append(self._append_served)
        self.answerer = Answerer(settings, replica, backlog, circles, metrics, lifetime, served)
        self._ingester = Ingester(replica, circles, self.tokens, metrics)
        self._app = GroupApp(lifetime.fail) if settings.broker else FaustApp()
        ingest = Agent(self._app, "ingest", self._ingester.apply, lifetime.fail)
        self._kafka: KafkaLink | None = None
        if settings.broker:
            self._kafka = KafkaLink(
                settings, self._app, ingest, self.answerer, replica, backlog, metrics, lifetime
            )
        self.holdings = self._kafka.holdings if self._kafka else None
        self.publisher = (
            self._kafka.publisher if self._kafka else EmbeddedPublisher(replica, ingest)
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        settings = self.settings
        async with AsyncExitStack() as exits:
            exits.push_async_callback(self.replica.aclose)
            await self._ingester.drop_ended_tokens()
            await exits.enter_async_context(self._app)
            checkpointing = self.replica.keep_checkpointing(self.backlog.lag)
            await exits.enter_async_context(self.lifetime.task(checkpointing))
            await exits.enter_async_context(self.lifetime.task(self.replica.keep_ageing()))
            if settings.broker and settings.kafka.served_topic:
                cluster = exits.enter_context(closing(Cluster(settings.broker, settings.kafka)))
                topic = ServedTopic(cluster, settings.kafka.served_topic)
                exits.push_async_callback(topic.aclose)
                self._served.sinks.append(topic.append)
            if self._served.sinks:
                await exits.enter_async_context(self.lifetime.task(self._served.run()))
            if self._kafka is not None:
                await exits.enter_async_context(self._kafka.running())
            yield

    async def _append_served(self, lists: list[Served]) -> None:
        append_served(self.settings.data, lists, self.engine.state.ledger)

    async def ids_of_recordings(self, mbids: list[str]) -> dict[str, str]:
        return await self.pacer.run_in_turns(self.engine.recordings.ids_of(mbids))

    async def reload(self) -> None:
        """Read `[engine]`, the variants and their weights again. A refusal changes nothing."""
        async with self._reloading:
            lineup = await asyncio.to_thread(lambda: Lineup(self._read_settings().engine))
            self.engine.use(lineup)
        log.info("Reloaded the models' settings and weights")

    def why_not_ready(self) -> str | None:
        if self.lifetime.ended.is_set():
            return "stopping"
        if self._kafka is not None and (reason := self._kafka.why_not_ready(self.is_starting)):
            return reason
        return STARTING if self.is_starting else None

    def _readings(self) -> dict[str, float]:
        stats, cache = self.engine.stats(), self.engine.state.cache
        return {
            "ready": int(self.why_not_ready() is None),
            "lag": self.backlog.lag(),
            "checkpoint_age_seconds": self.durable.checkpoint_age,
            **{name: getattr(stats, name) for name in ("plays", "users", "tracks", "sessions")},
            "horizon_seconds": self.engine.state.horizon,
            "cache_bytes": cache.size,
            "cache_hits": cache.hits,
            "cache_misses": cache.misses,
            "cache_hit_rate": cache.hits / (cache.hits + cache.misses or 1),
            **(self._kafka.gauges() if self._kafka else {}),
        }
