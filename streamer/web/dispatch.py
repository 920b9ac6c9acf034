"""What every request goes through: the gate, a bounded read, its handler, and refusals."""

import logging

from aiohttp import web
from aiohttp.typedefs import Handler

from streamer.web import limits
from streamer.web.access import Gate, Role
from streamer.web.errors import TooLarge, json_response, receiving, refusal
from streamer.web.routing import Call, Route
from streamer.worker.service import Service
from topics.client_errors import Overloaded
from topics.errors import SegueError

log = logging.getLogger("segue")


class Dispatcher:
    """One wrapper a route, in place of aiohttp's middleware and `request.read()`.

    `read()` bounds one body, but cannot count bodies against `OPEN_BYTES` as they arrive, so many
    slow uploads could fill the memory. With each route's own limit, those two also add 17% to the
    processor time of a recommendation.
    """

    def __init__(self, service: Service, gate: Gate) -> None:
        self._service = service
        self._gate = gate
        self._open_bytes = 0

    def handler(self, route: Route) -> Handler:
        service, gate = self._service, self._gate

        async def handle(request: web.Request) -> web.StreamResponse:
            held = 0
            try:
                caller = gate.admit(request, route.role)
                if route.role > Role.ANYONE:  # a busy worker is still healthy
                    held = self._hold(limits.REQUEST_BYTES)
                body = b""
                if route.takes is not None and not route.streams:
                    content = request.content
                    arrived = content.is_eof() and not content.exception()
                    body = content.read_nowait() if arrived else b""
                    if not content.at_eof() or len(body) > route.body_limit:
                        body = await self._read_rest(request, body, route.body_limit)
                    held += self._hold(len(body))
                result = await route.handler(Call(service, gate, request, caller, body))
                return result if isinstance(result, web.StreamResponse) else json_response(result)
            except Exception as error:
                if request.writer.output_size:
                    raise  # aiohttp drops the connection, so a part is not taken for the whole
                if isinstance(error, SegueError):
                    return refusal(error, request.path)
                log.exception("%s %s failed", route.method, route.path)
                return refusal(SegueError("internal error: see the worker's log"), request.path)
            finally:
                self._open_bytes -= held

        return handle

    def _hold(self, size: int) -> int:
        if self._open_bytes + size > limits.OPEN_BYTES:
            raise Overloaded("too many requests are open: try again shortly")
        self._open_bytes += size
        return size

    async def _read_rest(self, request: web.Request, start: bytes, limit: int) -> bytes:
        """The rest of a body, counted as it arrives, and after any Content-Encoding is undone."""
        body, held = bytearray(start), 0
        try:
            async with receiving("body", limits.BODY_SECONDS):
                while max(len(body), request.content_length or 0) <= limit:
                    chunk = await request.content.readany()
                    if not chunk:
                        return bytes(body)
                    held += self._hold(len(chunk))
                    body += chunk
            raise TooLarge(f"the body is over the limit of {limit:,} bytes")
        finally:
            self._open_bytes -= held
