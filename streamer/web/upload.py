"""Importing a file that is dropped on the page."""

import asyncio
import time
from contextlib import AsyncExitStack
from copy import copy
from pathlib import PurePath
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Annotated, Any

from aiohttp import web
from msgspec import Meta, Struct

from state.facts.batch import messages_of
from streamer.web import limits
from streamer.web.access import Role
from streamer.web.errors import TooLarge, receiving
from streamer.web.operator_routes import JSON_LINES
from streamer.web.player_routes import store
from streamer.web.routing import Call, Routes
from streamer.worker.listener_input import Forbidden, confined
from topics.client_errors import Overloaded
from topics.errors import SegueError
from topics.messages import Forget, Text
from topics.requests import ErrorReply, Problem, to_json

if TYPE_CHECKING:
    from replay.reading import HistoryStream

routes = Routes()
_ROWS_AT_ONCE = 5000
# One may take much disk and memory.
_one_at_a_time = asyncio.Lock()


class FileQuery(Struct, forbid_unknown_fields=True):
    name: Annotated[Text, Meta(description="The file's name")] = "upload"
    user: Annotated[Text, Meta(description="Whose it is. By default, the token's listener.")] = ""
    timezone: Annotated[Text, Meta(description="Of times that have none")] = ""


@routes.add(
    "POST",
    "/v1/files",
    Role.LISTENER,
    takes="application/octet-stream",
    gives=JSON_LINES,
    query=FileQuery,
    streams=True,
)
async def import_file(call: Call) -> web.StreamResponse:
    """Import a file, and stream `done` and `total`. The last line is the summary, or an `error`."""
    from replay.reading import ReadOptions, stream_history
    from replay.reading.files import File

    query = call.query(FileQuery)
    options = ReadOptions(call.caller.own(query.user or None), query.timezone or None)
    if _one_at_a_time.locked():
        raise Overloaded("another file is being imported: try again shortly")
    async with _one_at_a_time, AsyncExitStack() as stack:
        await _receive(call.request, stream := stack.enter_context(TemporaryFile()))  # noqa: SIM115
        file = File(PurePath(query.name).name, stream, None, found=False)
        reading = stream_history([file], options, time.time())
        history = await asyncio.to_thread(stack.enter_context, reading)
        if call.caller.user is not None:
            await asyncio.to_thread(_check_own, history, call.caller.user)
        response = web.StreamResponse(headers={"Content-Type": JSON_LINES})
        await response.prepare(call.request)
        try:
            last: Any = await _import(call, history, response)
        except SegueError as problem:
            last = ErrorReply(None, Problem(problem.code, str(problem)))
        await response.write(to_json(last) + b"\n")
        return response


async def _receive(request: web.Request, file: IO[bytes]) -> None:
    async with receiving("file", limits.UPLOAD_SECONDS):
        async for chunk in request.content.iter_any():
            if max(file.tell() + len(chunk), request.content_length or 0) > limits.UPLOAD_BYTES:
                most = limits.UPLOAD_BYTES // 2**20
                raise TooLarge(f"the file is over {most} MiB: use `segue import`")
            file.write(chunk)
    file.flush()


def _check_own(history: HistoryStream, user: str) -> None:
    """Before any of it is stored."""
    if set(history.users) - {user}:
        raise Forbidden("the file holds other listeners' plays, which take an operator's token")
    for fact in history.facts:
        if isinstance(confined(user, copy(fact)), Forget):
            raise Forbidden("a file with a forget in it takes an operator's token")


async def _import(call: Call, history: HistoryStream, response: web.StreamResponse) -> object:
    from streamer.importing import ImportSummary

    service, user, summary = call.service, call.caller.user, ImportSummary.of(history)
    if history.recordings:
        history.recordings |= await service.ids_of_recordings(list(history.recordings))
    batches, done = history.batches(_ROWS_AT_ONCE), 0

    def next_messages() -> list[Any]:
        messages = messages_of(next(batches, []))
        return list(messages) if user is None else [confined(user, it) for it in messages]

    while messages := await asyncio.to_thread(next_messages):
        summary.count((await store(call, messages)).applied)
        done += len(messages)
        await response.write(to_json({"done": done, "total": summary.read + summary.facts}) + b"\n")
    return summary
