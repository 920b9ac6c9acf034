"""`segue serve`."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamer.cli.options import Broker, Config, Data, Subsonic
from streamer.cli.output import say
from topics.errors import SegueError

if TYPE_CHECKING:
    from streamer.worker.service import Service


def serve(
    broker: Broker = None,
    sharded: Annotated[
        bool, Option("--sharded", help="Hold only this worker's share of the listeners.")
    ] = False,
    data: Data = None,
    host: Annotated[
        str | None, Option(metavar="ADDRESS", help="127.0.0.1 by default. Others need tokens.")
    ] = None,
    port: Annotated[int | None, Option(metavar="N", help="8000 by default.")] = None,
    demo: Annotated[bool, Option("--demo", help="Load a small invented history.")] = False,
    require_tokens: Annotated[
        bool, Option("--require-tokens", help="Ask for tokens on loopback too.")
    ] = False,
    tokens: Annotated[
        Path | None, Option(metavar="FILE", help="A token file to share with other workers.")
    ] = None,
    accept_gap: Annotated[
        bool, Option("--accept-gap", help="Go on even if Kafka has lost this folder's position.")
    ] = False,
    subsonic: Subsonic = None,
    config: Config = None,
) -> None:
    """Run a worker, on Kafka or embedded."""
    from msgspec.structs import replace

    from streamer.settings import DEFAULT_FOLDER, load_settings

    read_settings = partial(
        load_settings,
        config,
        broker=broker,
        sharded=sharded or None,
        data=data,
        host=host,
        port=port,
        tokens=tokens,
        require_tokens=require_tokens or None,
        accept_gap=accept_gap or None,
        subsonic=subsonic,
    )
    settings = read_settings()
    from streamer.tokens import TokenFile
    from streamer.worker.run import run_worker

    if demo and data is None and settings.data == DEFAULT_FOLDER:
        # Invented plays stay out of the folder that real ones go to.
        tokens = TokenFile.of(settings).path
        with TemporaryDirectory(prefix="segue-demo-") as folder:
            settings = replace(settings, data=Path(folder), tokens=tokens)
            run_worker(settings, _load_demo, read_settings)
    else:
        run_worker(settings, _load_demo if demo else _show_link, read_settings)


async def _show_link(service: Service, url: str) -> None:
    print(f"Open {url}/#code={service.sign_in_code} in a browser", flush=True)


async def _load_demo(service: Service, url: str) -> None:
    from streamer.demo import LISTENERS, NOTICE, demo_batch

    service.notice = NOTICE
    if not service.engine.stats().plays:
        await service.publisher.publish_batch(demo_batch(time.time()))
    elif not set(service.engine.listeners()) & set(LISTENERS):
        raise SegueError("--demo would mix invented plays with those that are here: leave it out")
    say(NOTICE)
    await _show_link(service, url)
    print(
        f"Or try:\n  curl {url}/v1/recommendations -H 'Content-Type: application/json'"
        f""" -d '{{"user": "{LISTENERS[0]}", "n": 5}}'""",
        flush=True,
    )
