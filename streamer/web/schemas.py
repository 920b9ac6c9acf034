"""OpenAPI for the routes and JSON Schema for the topics, made from the types that check them."""

import re
from functools import cache, partial
from typing import Any, get_args, get_origin

import msgspec

from streamer.web.access import Role
from streamer.web.errors import ArrayErrorReply, ListenBrainzError, is_listenbrainz
from streamer.web.routing import JSON, Call, Route, Routes
from topics.messages import Message, Play, PlayingNow, Track, Verdict
from topics.requests import ErrorReply, Reply, Request

Schema = dict[str, Any]
TOPICS: dict[str, Any] = {"plays": Message, "requests": Request, "replies": Reply | ErrorReply}
_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_NEED_A_TRACK = {kind.__name__ for kind in (Play, PlayingNow, Track)}
_VERDICTS = {kind.__name__ for kind in Verdict.__subclasses__()}


def _given(*fields: str) -> Schema:
    return {"required": fields, "properties": {name: {"not": {"type": "null"}} for name in fields}}


def _none_of(*fields: str) -> Schema:
    return {"properties": {name: {"type": "null"} for name in fields}}


class _Components(dict[str, Schema]):
    """Collects the named schemas that the described types refer to."""

    def __init__(self, place: str) -> None:
        self._template = place + "/{name}"

    def describe(self, kind: Any) -> Schema:
        # msgspec cannot describe a union in which a struct has no tag, as a play has none.
        if get_origin(kind) is list:
            return {"type": "array", "items": self.describe(get_args(kind)[0])}
        if isinstance(kind, type(Message)):
            return {"anyOf": [self.describe(member) for member in get_args(kind)]}
        (schema,), named = msgspec.json.schema_components([kind], ref_template=self._template)
        self.update(named)
        for name in named.keys() & (_NEED_A_TRACK | _VERDICTS):
            self[name]["anyOf"] = [_given("track_id"), _given("artist", "title")]
            if name in _VERDICTS:
                self[name]["anyOf"].append(
                    {"allOf": [_given("artist"), _none_of("title", "album", "uri")]}
                )
        return schema

    def content(self, kind: Any) -> Schema:
        return {kind: {}} if isinstance(kind, str) else {JSON: {"schema": self.describe(kind)}}


def topic_schema(topic: str) -> Schema:
    components = _Components("#/$defs")
    schema = components.describe(TOPICS[topic])
    return {"$schema": _DIALECT, "title": f"segue.{topic}", **schema, "$defs": dict(components)}


def _parameters(query: Any) -> list[Schema]:
    (fields,) = msgspec.json.schema(query)["$defs"].values()
    return [
        {"name": name, "in": "query", "schema": schema}
        for name, schema in fields["properties"].items()
    ]


def _operation(route: Route, components: _Components) -> Schema:
    error: Any = ErrorReply | ArrayErrorReply if route.path == "/v1/plays" else ErrorReply
    if is_listenbrainz(route.path):
        error = ListenBrainzError
    operation: Schema = {
        "operationId": route.handler.__name__,
        "summary": route.handler.__doc__,
        "description": f"The least role that may call it: {route.role.name.lower()}.",
        "responses": {
            "200": {"description": "Success", "content": components.content(route.gives)},
            "default": {"description": "A refusal", "content": components.content(error)},
        },
    }
    if route.role is not Role.ANYONE:
        operation["security"] = [{"token": []}]
    if route.query is not None:
        operation["parameters"] = _parameters(route.query)
    for name in re.findall(r"{(\w+)}", route.path):
        in_path = {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        operation.setdefault("parameters", []).append(in_path)
    if route.takes is not None:
        operation["requestBody"] = {"required": True, "content": components.content(route.takes)}
    return operation


def openapi(routes: list[Route]) -> Schema:
    components = _Components("#/components/schemas")
    paths = {
        route.path: {route.method.lower(): _operation(route, components)}
        for route in routes
        if route.documented
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Segue", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": dict(components),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def routes_for(described: list[Route]) -> Routes:
    routes = Routes()
    documents = {"/openapi.json": cache(partial(openapi, described))}
    for topic in TOPICS:
        documents[f"/schemas/{topic}.json"] = cache(partial(topic_schema, topic))

    async def document(call: Call) -> Schema:
        return documents[call.request.path]()

    for path in documents:
        routes.add("GET", path, Role.ANYONE)(document)
    return routes
