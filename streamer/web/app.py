"""Puts the routes together."""

import logging
from itertools import product

from aiohttp import web
from aiohttp.http import HttpProcessingError

from streamer.web import (
    limits,
    listenbrainz,
    lookup_routes,
    operator_routes,
    player_routes,
    schemas,
    site,
    subsonic_routes,
    upload,
)
from streamer.web.access import Gate, Role
from streamer.web.dispatch import Dispatcher
from streamer.web.errors import MethodNotAllowed, NotFound, is_listenbrainz, refusal
from streamer.web.routing import Call, Route
from streamer.worker.service import Service

_API = [
    *player_routes.routes,
    *lookup_routes.routes,
    *operator_routes.routes,
    *upload.routes,
    *listenbrainz.routes,
    *subsonic_routes.routes,
]
ROUTES = [*_API, *schemas.routes_for(_API), *site.routes]


def _is_not_a_callers_mistake(record: logging.LogRecord) -> bool:
    """aiohttp quotes the line of a request that it cannot parse, and that may hold a token."""
    mistakes = (HttpProcessingError, web.RequestPayloadError, ConnectionError)
    return not (record.exc_info and isinstance(record.exc_info[1], mistakes))


_server_log = logging.getLogger("segue.http")
_server_log.addFilter(_is_not_a_callers_mistake)


async def _no_route(call: Call) -> web.Response:
    path = call.request.path
    allowed = ", ".join(route.method for route in ROUTES if route.path == path)
    if not allowed:
        raise NotFound("there is no such route: /openapi.json lists them")
    response = refusal(MethodNotAllowed(f"this route takes {allowed}"), path)
    response.headers["Allow"] = allowed
    return response


def create_app(service: Service) -> web.Application:
    options: dict[str, object] = {"access_log": None, "logger": _server_log}
    routes = [it for it in ROUTES if service.subsonic or it.role is not Role.SUBSONIC_USER]
    if service.subsonic:
        options["max_line_size"] = limits.LINE_BYTES
    app = web.Application(handler_args=options)
    dispatcher = Dispatcher(service, Gate(service))
    for route in [*routes, Route(_no_route, "*", "/{path:(?s:.*)}", Role.ANYONE)]:
        handler, paths = dispatcher.handler(route), [route.path]
        if is_listenbrainz(route.path):
            handler, paths = listenbrainz.for_any_origin(handler), [route.path, f"/{route.path}"]
        for method, path in product(
            ("GET", "HEAD") if route.method == "GET" else [route.method], paths
        ):
            app.router.add_route(method, path, handler)
    return app
