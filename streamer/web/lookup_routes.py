"""Looking up tracks and listeners."""

from typing import Annotated

from msgspec import Meta, Struct

from streamer.web.access import Role
from streamer.web.errors import NotFound
from streamer.web.player_routes import decode_envelope
from streamer.web.routing import Call, Routes
from streamer.worker.lookups import ProfileOf, Search
from topics import limits
from topics.errors import InvalidRequest
from topics.messages import Ban, Love, Text
from topics.requests import Recommendation
from topics.stats import Profile

routes = Routes()
Count = Annotated[int, Meta(ge=1, le=limits.LIST_LENGTH)]


class SearchQuery(Struct, forbid_unknown_fields=True):
    q: Annotated[Text, Meta(description="Words of an artist and a title, matched loosely")] = ""
    artist: Annotated[Text, Meta(description="In place of q: an exact name, after folding")] = ""
    title: Annotated[Text, Meta(description="With artist: an exact name, after folding")] = ""
    n: Annotated[Count, Meta(description="By default 10 with q, else 1000")] | None = None


class Found(Struct):
    tracks: list[Recommendation]


class ListenersQuery(Struct, forbid_unknown_fields=True):
    prefix: Text = ""
    q: Annotated[Text, Meta(description="Any part of the name")] = ""
    n: Count = 50


class Listeners(Struct):
    listeners: list[str]


class ProfileQuery(Struct, forbid_unknown_fields=True):
    user: Annotated[Text, Meta(description="By default, the token's listener")] = ""


class SignIn(Struct):
    code: str


class PageToken(Struct):
    token: str


class Identity(Struct):
    """`user` is null for an operator. `notice` labels the demo's data, and `run` this start."""

    user: str | None
    models: list[str]
    notice: str | None
    run: int
    subsonic: bool
    # Whether the catalogue has any track.
    has_tracks: bool


@routes.add("GET", "/v1/search", Role.LISTENER, gives=Found, query=SearchQuery)
async def search(call: Call) -> Found:
    """Find tracks by name."""
    query = call.query(SearchQuery)
    if not (query.q or query.artist) or (query.q and (query.artist or query.title)):
        raise InvalidRequest("give either q, or artist with an optional title")
    lookup = Search(query.q, query.artist, query.title, query.n)
    return Found(await call.look_up(lookup, call.caller.user))


@routes.add("GET", "/v1/listeners", Role.OPERATOR, gives=Listeners, query=ListenersQuery)
async def listeners(call: Call) -> Listeners:
    """List the listeners whose names match."""
    query = call.query(ListenersQuery)
    listing = (await call.engine()).listing(query.prefix, query.n, query.q)
    return Listeners(await call.service.pacer.run_in_turns(listing))


@routes.add("GET", "/v1/profile", Role.LISTENER, gives=Profile, query=ProfileQuery)
async def profile(call: Call) -> Profile:
    """Give a listener's top artists and latest tracks."""
    user = call.caller.own(call.query(ProfileQuery).user or None)
    if user is None:
        raise InvalidRequest("user is needed")
    found = await call.look_up(ProfileOf(), user)
    if found is None:
        raise NotFound("that listener has no plays")
    return found


@routes.add("GET", "/v1/verdicts", Role.LISTENER, gives=list[Love | Ban], query=ProfileQuery)
async def verdicts(call: Call) -> list[Love | Ban]:
    """Give a listener's loves and bans."""
    user = call.caller.own(call.query(ProfileQuery).user or None)
    return call.service.engine.state.verdicts.of(user or "")


@routes.add("POST", "/v1/sign-in", Role.ANYONE, takes=SignIn, gives=PageToken, body_limit=1000)
async def sign_in(call: Call) -> PageToken:
    """Give the page an operator's token for the code in the link that `segue serve` shows."""
    return PageToken(call.gate.sign_in(decode_envelope(call.body, SignIn).code))


@routes.add("GET", "/v1/me", Role.LISTENER, gives=Identity)
async def identity(call: Call) -> Identity:
    """Say whose token this is, and which models can be asked for."""
    service = call.service
    has_tracks = service.engine.state.catalogue.track_count > 0
    return Identity(
        call.caller.user,
        service.engine.lineup.names,
        service.notice,
        service.run,
        service.subsonic is not None,
        has_tracks,
    )
