"""A worker's life: load, warm up, serve until told to stop, and checkpoint."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import Any

import uvloop
from aiohttp import web
from aiokafka.errors import KafkaError

from state.store.manifest import Feed
from streamer.durable import DurableEngine
from streamer.garbage import collect_rarely
from streamer.logs import set_up_logging
from streamer.settings import Settings
from streamer.shards.seeding import seed
from streamer.subsonic.link import Link
from streamer.web import create_app
from streamer.worker.service import STARTING, Reread, Service
from topics.errors import SegueError
from topics.requests import to_json

log = logging.getLogger("segue")

# Runs just before the worker first reports ready, given the worker and its address.
OnReady = Callable[[Service, str], Awaitable[None]]

_HTTP_DRAIN_SECONDS = 10
# How long a thread that checks a large import may keep the event loop waiting.
_SWITCH_SECONDS = 0.0005
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def run_worker(
    settings: Settings, on_ready: OnReady | None = None, reread: Reread | None = None
) -> None:
    """Serve until SIGTERM or SIGINT. A fault ends the worker, and is raised."""
    set_up_logging(settings.log_level)
    feed: Feed = "kafka" if settings.broker else "direct"
    if settings.sharded:
        seed(settings)
    shards = settings.kafka.shards if settings.sharded else None
    with closing(
        DurableEngine(
            settings.data, settings.engine, feed, cache_mb=settings.cache_mb, shards=shards
        )
    ) as durable:
        durable.engine.warm()
        durable.engine.preload()
        uvloop.run(_serve(settings, durable, on_ready, reread))
    log.info("Stopped")


def _log_stray(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A producer that is fenced or cancelled leaves errors and connections to the collector."""
    if isinstance(context.get("exception"), KafkaError) or "AIOKafka" in context["message"]:
        log.debug("%s: %s", context["message"], context.get("exception"))
    else:
        loop.default_exception_handler(context)


async def _serve(
    settings: Settings, durable: DurableEngine, on_ready: OnReady | None, reread: Reread | None
) -> None:
    asyncio.get_running_loop().set_exception_handler(_log_stray)
    service = Service(settings, durable, reread)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, service.lifetime.ended.set)
    async with AsyncExitStack() as exits:
        await exits.enter_async_context(service.running())
        if settings.subsonic.url:
            service.subsonic = await exits.enter_async_context(Link(service).running())
        url = await exits.enter_async_context(_listening(service))
        exits.enter_context(_address_file(settings.data, url, service.owner_token))
        await exits.enter_async_context(
            service.lifetime.task(_become_ready(service, url, on_ready))
        )
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()
        collect_rarely()
        await service.lifetime.ended.wait()
    if service.lifetime.failure is not None:
        raise service.lifetime.failure


async def _become_ready(service: Service, url: str, on_ready: OnReady | None) -> None:
    while service.why_not_ready() != STARTING:
        await asyncio.sleep(0.02)
    if on_ready is not None:
        await on_ready(service, url)
    service.is_starting = False
    log.info("Ready at %s, with %s plays", url, f"{service.engine.stats().plays:,}")


@asynccontextmanager
async def _listening(service: Service) -> AsyncIterator[str]:
    host, port = service.settings.host, service.settings.port
    runner = web.AppRunner(create_app(service), shutdown_timeout=_HTTP_DRAIN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as problem:
            raise SegueError(
                f"cannot listen on {host}:{port} ({problem.strerror}). Choose another --port"
            ) from None
        host, port, *_ = runner.addresses[0]
        host = _LOOPBACK_OF.get(host, host)
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        await runner.cleanup()


@contextmanager
def _address_file(folder: Path, url: str, token: str) -> Iterator[None]:
    """Tell commands that are given this folder how to go through its worker."""
    path, draft = folder / "worker.json", folder / "worker.json.new"
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    draft.write_bytes(to_json({"url": url, "pid": os.getpid(), "token": token}))
    draft.replace(path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
