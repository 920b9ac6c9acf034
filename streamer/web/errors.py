"""Refusals that only HTTP has, and how any refusal is answered."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError
from msgspec import Struct

from topics.errors import InvalidMessage, InvalidRequest, SegueError
from topics.requests import ErrorReply, Problem, to_json

_STATUSES = {
    "invalid_message": 400,
    "invalid_request": 400,
    "unreadable_file": 400,
    "subsonic_refused": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "over_quota": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_slow": 408,
    "too_large": 413,
    "overloaded": 503,
    "unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Unauthorized(SegueError):
    code = "unauthorized"


class NotFound(SegueError):
    code = "not_found"


class MethodNotAllowed(SegueError):
    code = "method_not_allowed"


class TooSlow(SegueError):
    code = "too_slow"


class TooLarge(SegueError):
    code = "too_large"


@asynccontextmanager
async def receiving(what: str, seconds: float) -> AsyncIterator[None]:
    """Read a body inside this."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise TooSlow(f"the {what} took over {seconds} s to arrive") from None
    except ConnectionError, HttpProcessingError, web.RequestPayloadError:
        raise InvalidRequest("the body is cut short or wrongly encoded") from None


class Rejection(Problem):
    """Why the message at `index` of an array, counted from 0, was refused."""

    index: int


class ArrayErrorReply(ErrorReply):
    """Nothing was stored. The array will pass without the messages in `rejected`."""

    rejected: list[Rejection]


class RejectedArray(InvalidMessage):
    def __init__(self, rejected: list[Rejection]) -> None:
        first = rejected[0]
        more = f" (and {len(rejected) - 1:,} more)" if len(rejected) > 1 else ""
        super().__init__(f"nothing was stored: at index {first.index}, {first.message}{more}")
        self.rejected = rejected
        self.code = first.code


class ListenBrainzError(Struct):
    code: int
    error: str


def is_listenbrainz(path: str) -> bool:
    """Jellyfin's plugin doubles the first slash."""
    return path.startswith(("/1/", "//1/"))


def json_response(
    value: object, status: int = 200, headers: dict[str, str] | None = None
) -> web.Response:
    return web.Response(
        body=to_json(value), status=status, headers=headers, content_type="application/json"
    )


def refusal(error: SegueError, path: str, request_id: str | int | None = None) -> web.Response:
    status = _STATUSES.get(error.code, 500)
    problem = Problem(error.code, str(error).encode(errors="replace").decode())
    body: Struct
    if is_listenbrainz(path):
        # Navidrome sends a play again only if the body's code is 500 or 503.
        status = {408: 503, 413: 400}.get(status, status)
        body = ListenBrainzError(status, problem.message)
    elif isinstance(error, RejectedArray):
        body = ArrayErrorReply(request_id, problem, error.rejected)
    else:
        body = ErrorReply(request_id, problem)
    return json_response(body, status, _HEADERS.get(status))
