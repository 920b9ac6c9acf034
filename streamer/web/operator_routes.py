"""What an operator calls: health, figures, imports, exports and backups."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from aiohttp import web
from msgspec import Meta, Struct
from prometheus_client import CONTENT_TYPE_LATEST

from replay.writing import json_lines
from state.facts.batch import Batch, messages_of
from state.facts.export import shard, shared_facts
from streamer.web import limits
from streamer.web.access import Role
from streamer.web.imports import checked_batch
from streamer.web.player_routes import decode_envelope
from streamer.web.routing import Call, Routes
from streamer.worker.publishing import Receipt
from topics.client_errors import Unavailable
from topics.errors import InvalidRequest, SegueError
from topics.stats import Stats

routes = Routes()
JSON_LINES = "application/x-ndjson"


class Status(Struct):
    status: str


class StatsQuery(Struct, forbid_unknown_fields=True):
    digest: Annotated[bool, Meta(description="Add a digest. It reads the whole state.")] = False


class Backup(Struct, forbid_unknown_fields=True):
    path: Annotated[str, Meta(description="An absolute path on the worker's machine")]


@routes.add("GET", "/health", Role.ANYONE, gives=Status)
async def health(call: Call) -> Status:
    """Answer 200 while the process runs."""
    return Status("ok")


@routes.add("GET", "/ready", Role.ANYONE, gives=Status)
async def ready(call: Call) -> Status:
    """Answer 200 if the worker takes requests, and otherwise 503."""
    if reason := call.service.why_not_ready():
        # The reason can name a broker or a topic.
        trusted = call.gate.identify(call.request).role >= Role.OPERATOR
        raise Unavailable(reason if trusted else "not ready")
    return Status("ready")


@routes.add("GET", "/metrics", Role.SCRAPER, gives="text/plain")
async def metrics(call: Call) -> web.Response:
    """Give the metrics in Prometheus's format."""
    return web.Response(
        body=call.service.metrics.prometheus_text(), headers={"Content-Type": CONTENT_TYPE_LATEST}
    )


@routes.add("POST", "/v1/reload", Role.OPERATOR, gives=Status)
async def reload(call: Call) -> Status:
    """Read the models' settings and weights again, with no gap in service."""
    try:
        await call.service.reload()
    except SegueError as problem:
        raise InvalidRequest(f"nothing was changed: {problem}") from None
    return Status("reloaded")


@routes.add("GET", "/v1/stats", Role.OPERATOR, gives=Stats, query=StatsQuery)
async def stats(call: Call) -> Stats:
    """Count what is stored."""
    counts = call.service.engine.stats()
    if call.query(StatsQuery).digest:
        counts.digest = await call.service.pacer.run_in_turns(call.service.durable.digest())
    return counts


@routes.add("GET", "/v1/figures", Role.OPERATOR, gives=dict[str, Any])
async def figures(call: Call) -> dict[str, Any]:
    """Give the live figures that the page shows."""
    return call.service.metrics.figures()


@routes.add(
    "POST",
    "/v1/import",
    Role.OPERATOR,
    takes="application/vnd.msgpack",
    gives=Receipt,
    body_limit=limits.IMPORT_BYTES,
)
async def import_batch(call: Call) -> Receipt:
    """Store a packed batch from `segue import`, all of it or none."""
    batch = await asyncio.to_thread(checked_batch, call.body, time.time())
    return await call.service.publisher.publish_batch(batch)


@routes.add("POST", "/v1/recordings", Role.OPERATOR, takes=list[str], gives=dict[str, str])
async def recordings(call: Call) -> dict[str, str]:
    """Give the ids of the tracks that have these MBIDs, for `segue import`."""
    mbids = decode_envelope(call.body, list[str])
    return await call.service.pacer.run_in_turns((await call.engine()).recordings.ids_of(mbids))


@routes.add("GET", "/v1/export", Role.OPERATOR, gives=JSON_LINES)
async def export(call: Call) -> web.StreamResponse:
    """Stream every stored fact as a message, one a line."""
    engine, pacer = await call.engine(), call.service.pacer
    response = web.StreamResponse(headers={"Content-Type": JSON_LINES})
    if call.request.method == "HEAD":
        return response

    async def write(batches: Iterator[Batch]) -> None:
        await pacer.run_in_turns(engine.state.settled())
        for batch in batches:
            for lines in json_lines(messages_of(batch)):
                await response.write(lines)
            await asyncio.sleep(0)
            await pacer.run_in_turns(engine.state.settled())

    if holdings := call.service.holdings:
        call.service.backlog.check_caught_up()
    await response.prepare(call.request)
    await write(shared_facts(engine.state))
    for number in range(engine.state.past.shards):
        async with holdings.borrowed(number) if holdings else nullcontext():
            await write(shard(engine.state, number))
    return response


@routes.add("POST", "/v1/backup", Role.OWNER, takes=Backup, gives=Backup)
async def backup(call: Call) -> Backup:
    """Write a backup on the worker's machine. It takes the token in the folder's worker.json."""
    wanted = decode_envelope(call.body, Backup)
    if not Path(wanted.path).is_absolute() or "\0" in wanted.path:
        raise InvalidRequest("path must be an absolute path")
    try:
        await call.service.pacer.run_in_background(call.service.durable.backup(Path(wanted.path)))
    except OSError as problem:
        raise SegueError(f"the backup failed: {problem}") from None
    return wanted
