"""Passing a player's call on to the server, and the answer back."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from streamer.subsonic.server import Server, unreachable

# Any other, such as Remote-User, could be taken for the word of a trusted proxy.
_PASSED_ON = (
    *("Accept", "Accept-Encoding", "Accept-Language", "Authorization", "Cache-Control"),
    *("Content-Type", "Cookie", "If-Match", "If-Modified-Since", "If-None-Match", "If-Range"),
    *("Origin", "Access-Control-Request-Headers", "Access-Control-Request-Method", "Range"),
    "User-Agent",
)
_OF_ONE_HOP = ("connection", "keep-alive", "transfer-encoding", "upgrade", "trailer")
# What the server sends must not run as a page of Segue's.
_INERT = {"Content-Security-Policy": "sandbox"}


@asynccontextmanager
async def relayed(
    server: Server, request: web.Request, body: bytes, compressed: bool = True
) -> AsyncIterator[aiohttp.ClientResponse]:
    headers = CIMultiDict((it, request.headers[it]) for it in _PASSED_ON if it in request.headers)
    if not compressed:
        headers.popall("Accept-Encoding", None)
    try:
        answer = await server.session.request(
            request.method,
            server.address(request.match_info["name"], request.rel_url.raw_query_string),
            data=body or None,
            headers=headers,
            skip_auto_headers=_PASSED_ON,
            allow_redirects=False,
            auto_decompress=False,
        )
    except (aiohttp.ClientError, TimeoutError, ValueError) as problem:
        raise unreachable(problem) from None
    async with answer:
        yield answer


def headers_of(answer: aiohttp.ClientResponse) -> CIMultiDict[str]:
    headers = CIMultiDict(it for it in answer.headers.items() if it[0].lower() not in _OF_ONE_HOP)
    headers.extend(_INERT)
    return headers


async def streamed(answer: aiohttp.ClientResponse, request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(status=answer.status, headers=headers_of(answer))
    await response.prepare(request)
    try:
        async for chunk in answer.content.iter_any():
            await response.write(chunk)
    except aiohttp.ClientError:
        # The connection is dropped, so that a part is not taken for the whole.
        raise ConnectionResetError("the stream broke off") from None
    return response
