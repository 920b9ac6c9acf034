"""Serves the page's files as they are written."""

from importlib.resources import files

from aiohttp import web

from streamer.web.access import Role
from streamer.web.routing import Call, Routes

routes = Routes()
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {
    "/" if file.name == "index.html" else f"/page/{file.name}": file
    for file in files(__package__).joinpath("page").iterdir()
    if file.name.rpartition(".")[2] in _TYPES
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


async def page_file(call: Call) -> web.Response:
    file = _FILES[call.request.path]
    kind = _TYPES[file.name.rpartition(".")[2]]
    return web.Response(
        body=file.read_bytes(), content_type=kind, charset="utf-8", headers=_HEADERS
    )


for _path in _FILES:
    routes.add("GET", _path, Role.ANYONE)(page_file)
