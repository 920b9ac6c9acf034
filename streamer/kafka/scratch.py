"""A real worker process on topics and a folder of its own, all removed afterwards.

`segue replay --broker` runs on one, so it never touches a live deployment's topics.
"""

import asyncio
import os
import secrets
import signal
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import uvloop
from msgspec.structs import replace

from state.facts.batch import Batch, messages_of
from streamer.settings import Settings, path_of
from topics.client import Client
from topics.client_errors import Unavailable
from topics.cluster import Cluster
from topics.errors import SegueError
from topics.requests import Reply, Request
from topics.settings import KafkaSettings

# A request may stand behind millions of plays.
_PATIENCE_SECONDS = 300


class _SoleClient(Client):
    """No other worker will answer, so there is no use in waiting once this one has exited."""

    def __init__(self, broker: str, settings: KafkaSettings, exited: asyncio.Future) -> None:
        super().__init__(broker, settings, timeout=_PATIENCE_SECONDS)
        self._exited = exited

    async def recommend(self, *request: Any, **fields: Any) -> Reply:
        asking = asyncio.create_task(super().recommend(*request, **fields))
        try:
            await asyncio.wait([asking, self._exited], return_when=asyncio.FIRST_COMPLETED)
            if not asking.done():
                raise Unavailable(f"the scratch worker exited with status {self._exited.result()}")
            return asking.result()
        finally:
            asking.cancel()


@asynccontextmanager
async def scratch_client(settings: Settings) -> AsyncIterator[Client]:
    """A client of a new, empty and ready worker, with the broker and engine of these settings.

    The plays topic has one partition, so the worker sees plays in the order published.
    """
    assert settings.broker is not None
    kafka = settings.kafka.under(f"segue-replay-{secrets.token_hex(6)}")
    kafka = replace(kafka, create_topics=True, plays_partitions=1, request_partitions=1)
    async with AsyncExitStack() as exits:
        cluster = exits.enter_context(closing(Cluster(settings.broker, kafka)))
        await cluster.describe([])
        exits.push_async_callback(cluster.delete, kafka.topics)
        await cluster.ensure(kafka.topics)
        folder = Path(exits.enter_context(TemporaryDirectory(prefix="segue-replay-")))
        own = Settings(
            broker=settings.broker,
            kafka=kafka,
            engine=settings.engine,
            data=folder,
            port=0,
            require_tokens=True,
            log_level="error",
            request_expiry=_PATIENCE_SECONDS,
        )
        exited = await exits.enter_async_context(_worker_process(own))
        async with _SoleClient(settings.broker, kafka, exited) as client:
            yield client


class ScratchWorker:
    """The engine's `apply` and `recommend`, through Kafka. An answer has seen all before it."""

    def __init__(self, runner: asyncio.Runner, client: Client) -> None:
        self._run = runner.run
        self._client = client
        self._after = ""

    def apply(self, batch: Batch) -> None:
        self._after = self._run(self._client.publish(messages_of(batch))) or self._after

    def recommend(self, request: Request) -> Reply:
        return self._run(self._client.recommend(replace(request, after=self._after)))


@contextmanager
def scratch_worker(settings: Settings) -> Iterator[ScratchWorker]:
    """`scratch_client` for code that has no event loop."""
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        exits = AsyncExitStack()
        try:
            client = runner.run(exits.enter_async_context(scratch_client(settings)))
            yield ScratchWorker(runner, client)
        finally:
            runner.run(exits.aclose())


@asynccontextmanager
async def _worker_process(settings: Settings) -> AsyncIterator[asyncio.Future]:
    """Gives the exit status to come. The settings go down a pipe, as they may hold a password."""
    pipe = asyncio.subprocess.PIPE
    # It imports from where this process does, and not from the folder that the user is in.
    command = sys.executable, "-P", "-m", __name__
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, env=variables, start_new_session=True
    )
    exited = asyncio.ensure_future(process.wait())
    assert process.stdin is not None and process.stdout is not None
    try:
        process.stdin.write(msgspec.json.encode(settings, enc_hook=str) + b"\n")
        if (said := (await process.stdout.readline()).decode().strip()) != "ready":
            raise Unavailable(f"the worker did not start: {said}")
        yield exited
    finally:
        # Its state is about to be deleted, so there is no checkpoint to wait for.
        if process.returncode is None:
            process.kill()
        await exited


def _work() -> None:
    from streamer.worker.run import run_worker

    async def say_ready(*_: object) -> None:
        print("ready", flush=True)

    def end_with_parent() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=Settings, dec_hook=path_of)
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        run_worker(settings, say_ready)
    except SegueError as error:
        print(error, flush=True)
        sys.exit(f"segue: the scratch worker stopped: {error}")


if __name__ == "__main__":
    _work()
