"""A route as data, from which both its handler and its OpenAPI entry are made."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from aiohttp import web
from msgspec import Struct

from scoring.engine import Engine
from streamer.web.access import Caller, Gate, Role
from streamer.worker.lookups import Lookup
from streamer.worker.service import Service
from topics import limits
from topics.client_errors import Unavailable
from topics.errors import InvalidRequest

JSON = "application/json"


class Call(Struct):
    """One admitted request, with its whole body."""

    service: Service
    gate: Gate
    request: web.Request
    caller: Caller
    body: bytes

    def query[Query](self, kind: type[Query]) -> Query:
        try:
            return msgspec.convert(dict(self.request.query), kind, strict=False)
        except (msgspec.ValidationError, UnicodeError) as problem:
            raise InvalidRequest(f"in the query string: {problem}") from None

    def _check_ready(self) -> None:
        """A worker that is catching up would pass off a part for the whole."""
        if reason := self.service.why_not_ready():
            raise Unavailable(reason)

    async def engine(self) -> Engine:
        """The caller's."""
        self._check_ready()
        return await self.service.answerer.engine_for(self.caller.user)

    async def look_up(self, lookup: Lookup, user: str | None) -> Any:
        """On the caller's engine, at the worker that has this listener."""
        self._check_ready()
        return await self.service.answerer.look_up_anywhere(lookup, user, self.caller.user)


# It returns a response, or a value to send as JSON.
Handler = Callable[[Call], Awaitable[Any]]


class Route(Struct, frozen=True):
    """`takes`, `gives` and `query` are types; a body that is not JSON has its media type."""

    handler: Handler
    method: str
    path: str
    role: Role
    gives: Any = JSON
    takes: Any = None
    query: type[Struct] | None = None
    body_limit: int = limits.MESSAGE_BYTES
    documented: bool = True
    # The handler reads the body itself.
    streams: bool = False


class Routes(list[Route]):
    def add(self, *fields: Any, **named: Any) -> Callable[[Handler], Handler]:
        """Decorate a handler with the fields of its Route. Its docstring describes the route."""

        def register(handler: Handler) -> Handler:
            self.append(Route(handler, *fields, **named))
            return handler

        return register
