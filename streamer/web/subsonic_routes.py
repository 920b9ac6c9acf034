"""Subsonic's routes, and those that save playlists on that server."""

import time
from typing import Annotated, Any

from aiohttp import web
from msgspec import Meta, Struct

from streamer.subsonic.link import link_of
from streamer.web.access import Role
from streamer.web.player_routes import decode_envelope
from streamer.web.routing import Call, Routes
from topics.messages import Text
from topics.validation import check_request

routes = Routes()


class Account(Struct, forbid_unknown_fields=True):
    """With neither, the operator's account."""

    user: Text | None = None
    password: Text | None = None


class NewPlaylist(Struct, forbid_unknown_fields=True):
    name: Annotated[Text, Meta(min_length=1)]
    password: Annotated[Text, Meta(description="That of the request's user. It is not kept.")]
    request: dict[str, Any]


class Saved(Struct):
    songs: int


@routes.add("*", r"/rest/{name:\w+(?:\.\w+)*}", Role.SUBSONIC_USER, takes="*/*", documented=False)
async def subsonic(call: Call) -> web.StreamResponse:
    return await link_of(call.service).handle(call.request, call.body)


@routes.add("POST", "/v1/subsonic/mixes", Role.OPERATOR, takes=Account, gives=list[str])
async def save_mixes(call: Call) -> list[str]:
    """Save a listener's mixes on the Subsonic server, and give their names."""
    link, account = link_of(call.service), decode_envelope(call.body, Account)
    return await link.mixes.save_all(await link.log_in(account.user, account.password))


@routes.add("POST", "/v1/subsonic/playlist", Role.LISTENER, takes=NewPlaylist, gives=Saved)
async def save_playlist(call: Call) -> Saved:
    """Save the answer to a request as its user's playlist on the Subsonic server."""
    link, wanted = link_of(call.service), decode_envelope(call.body, NewPlaylist)
    request = check_request(wanted.request, time.time())
    login = await link.log_in(call.caller.own(request.user) or "", wanted.password)
    call.caller.own(login.user)
    return Saved(await link.mixes.save_one(login, wanted.name, request))
