"""The part of the ListenBrainz API that scrobbling players use."""

import time
from contextlib import suppress
from typing import Annotated, Any, Literal
from uuid import UUID

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Meta, Raw, Struct

from state.facts.batch import mention_of
from state.facts.names import NAMED_ID, is_mbid, joined_id, track_id_of
from streamer.web import limits
from streamer.web.access import ANYONE, Role
from streamer.web.errors import Unauthorized
from streamer.web.player_routes import check_all, decode_envelope, store
from streamer.web.routing import Call, Routes
from streamer.worker.listener_input import confined
from streamer.worker.lookups import Listens
from topics.errors import InvalidMessage
from topics.limits import LATEST_TIME, TEXT_LENGTH
from topics.messages import Message, Milliseconds, Play, Text, TrackName
from topics.validation import check_message

routes = Routes()
_VERDICTS = {1: "love", -1: "ban", 0: "unmark"}


class TrackMetadata(Struct):
    artist_name: Text
    track_name: Text
    release_name: Any = None
    additional_info: Any = None


class Listen(Struct):
    track_metadata: TrackMetadata
    listened_at: int | float | None = None


class Submission[Item](Struct):
    listen_type: Literal["single", "import", "playing_now"]
    payload: Annotated[list[Item], Meta(min_length=1, max_length=limits.LISTENS)]


class Submitted(Struct, omit_defaults=True):
    status: Literal["ok"]
    recording_msid: str | None = None


class Feedback(Struct):
    score: Literal[-1, 0, 1]
    recording_mbid: Text | None = None
    recording_msid: UUID | None = None


class ListensQuery(Struct):
    count: Annotated[int, Meta(ge=0)] = 25
    min_ts: Annotated[int, Meta(ge=0, le=LATEST_TIME)] = 0
    max_ts: Annotated[int, Meta(ge=0, le=2**62)] = 0


class TokenQuery(Struct):
    token: Annotated[str, Meta(description="For clients that send no header")] = ""


class Validity(Struct, omit_defaults=True):
    code: int
    message: str
    valid: bool
    user_name: str | None = None


@routes.add("GET", "/1/validate-token", Role.ANYONE, gives=Validity, query=TokenQuery)
async def validate_token(call: Call) -> Validity:
    """ListenBrainz: say whose token this is."""
    token = call.query(TokenQuery).token
    caller = call.gate.holder_of(token) if token else call.gate.identify(call.request)
    if caller.user is not None:
        return Validity(200, "Token valid.", True, caller.user)
    return Validity(200, "Token invalid." if caller is ANYONE else _NO_LISTENER, False)


_NO_LISTENER = "A listener's token is needed: `segue token USER` makes one."


@routes.add(
    "POST",
    "/1/submit-listens",
    Role.LISTENER,
    takes=Submission[Listen],
    gives=Submitted,
    body_limit=(limits.LISTENS + 1) * limits.LISTEN_BYTES,
)
async def submit_listens(call: Call) -> Submitted:
    """ListenBrainz: store a listener's plays, or note what they are playing now."""
    user, now = _listener_of(call), time.time()
    submission = decode_envelope(call.body, Submission[Raw])
    kind = submission.listen_type
    if kind != "import" and len(submission.payload) > 1:
        raise InvalidMessage(f"{kind} takes exactly one listen: send several as import")

    def check(data: bytes) -> Message:
        fields = _fields_of(data, kind == "playing_now") | {"user": user}
        return confined(user, check_message(fields, now))

    listens: list[Any] = await check_all(call, submission.payload, check)
    if recordings := await _recordings(call, [it.uri for it in listens]):
        for listen in listens:
            listen.track_id = joined_id(mention_of(listen), recordings)
    await store(call, listens)
    return Submitted("ok", _msid_of(listens[0]) if "return_msid" in call.request.query else None)


def _listener_of(call: Call) -> str:
    if call.caller.user is None:
        raise Unauthorized(_NO_LISTENER)
    return call.caller.user


async def _recordings(call: Call, uris: list[Any]) -> dict[str, str]:
    if not (mbids := list(filter(is_mbid, uris))):
        return {}
    return await call.service.ids_of_recordings(mbids)


def _msid_of(track: TrackName) -> str:
    """It holds the hash in the track's `name:` id, so that feedback needs no table of them."""
    hashed = track_id_of(None, track.artist, track.title).removeprefix("name:")
    return str(UUID(hashed.zfill(32)))


@routes.add(
    "GET", "/1/user/{name}/listens", Role.LISTENER, gives=dict[str, Any], query=ListensQuery
)
async def listens(call: Call) -> dict[str, Any]:
    """ListenBrainz: give the token's listener their listens, newest first."""
    user, query = call.caller.own(call.request.match_info["name"]), call.query(ListensQuery)
    wanted = Listens(query.min_ts, min(query.max_ts, LATEST_TIME), min(query.count, limits.LISTENS))
    plays = await call.look_up(wanted, user) if query.count else []
    listed = [
        {
            "user_name": user,
            "listened_at": play.played_at,
            "recording_msid": _msid_of(play),
            "track_metadata": {
                "artist_name": play.artist or "",
                "track_name": play.title or play.track_id,
                "release_name": play.album,
                "additional_info": _info_of(play),
            },
        }
        for play in plays
    ]
    newest = await call.look_up(Listens(0, 0, 1), user)
    latest = newest[0].played_at if newest else 0
    found = {"count": len(listed), "user_id": user, "latest_listen_ts": latest, "listens": listed}
    return {"payload": found}


def _info_of(play: Play) -> dict[str, Any]:
    info = {
        "recording_mbid" if is_mbid(play.uri) else "spotify_id": play.uri,
        "recording_msid": _msid_of(play),
        "duration_ms": play.duration_ms,
        "submission_client": play.source,
    }
    return {key: value for key, value in info.items() if value is not None}


@routes.add(
    "POST", "/1/feedback/recording-feedback", Role.LISTENER, takes=Feedback, gives=Submitted
)
async def feedback(call: Call) -> Submitted:
    """ListenBrainz: love a track (1), ban it (-1), or take that back (0)."""
    user, given = _listener_of(call), decode_envelope(call.body, Feedback)
    mbid, msid, name = given.recording_mbid, given.recording_msid, None
    latest: list[Any] = await call.look_up(Listens(0, 0, limits.LISTENS), user)
    if playing := call.service.engine.state.people.playing_now.get(user):
        latest.insert(0, playing)
    for it in latest:
        if name is None and ((mbid and it.uri == mbid) or (msid and _msid_of(it) == str(msid))):
            name = {"track_id": it.track_id, "artist": it.artist, "title": it.title}
    if name is None and (known := await _recordings(call, [mbid])):
        name = {"track_id": known[mbid]}
    if name is None and msid and 0 < msid.int < 2**63:
        name = {"track_id": NAMED_ID % msid.int}
    if name is None:
        raise InvalidMessage("no track here has that recording_mbid or recording_msid")
    await store(call, [check_message(name | {"type": _VERDICTS[given.score], "user": user}, 0)])
    return Submitted("ok")


def _fields_of(data: bytes, playing_now: bool) -> dict[str, Any]:
    if len(data) > limits.LISTEN_BYTES:
        raise InvalidMessage(f"a listen is over the limit of {limits.LISTEN_BYTES:,} bytes")
    listen = decode_envelope(data, Listen, strict=False)
    if playing_now != (listen.listened_at is None):
        raise InvalidMessage(f"listened_at is {'not for playing_now' if playing_now else 'needed'}")
    if listen.listened_at == 0:
        raise InvalidMessage("listened_at is 0: the player's clock is not set")
    track = listen.track_metadata
    info = track.additional_info if isinstance(track.additional_info, dict) else {}
    return {
        "type": "playing_now" if playing_now else "play",
        "played_at": listen.listened_at,
        "artist": _first_artist(track.artist_name, info.get("artist_names")),
        "title": track.track_name,
        "album": _text(track.release_name),
        "uri": _text(info.get("recording_mbid")) or _text(info.get("spotify_id")),
        "duration_ms": _length(info.get("duration_ms"), 1) or _length(info.get("duration"), 1000),
        # Two programs that report one play are two sources, and so are matched within 90 s.
        "source": _text(info.get("submission_client")) or "listenbrainz-api",
    }


def _first_artist(joined: str, names: object) -> str:
    first = _text(names[0]) if isinstance(names, list) and len(names) > 1 else None
    return first if first and first.strip() and joined.startswith(first) else joined


# A player drops a refused play, so an odd value in an optional field is only left out.
def _text(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= TEXT_LENGTH else None


def _length(value: object, unit_ms: int) -> float | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(msgspec.convert(value, float, strict=False) * unit_ms, Milliseconds)
    return None


@routes.add("OPTIONS", "/1/feedback/recording-feedback", Role.ANYONE, documented=False)
@routes.add("OPTIONS", "/1/user/{name}/listens", Role.ANYONE, documented=False)
@routes.add("OPTIONS", "/1/submit-listens", Role.ANYONE, documented=False)
@routes.add("OPTIONS", "/1/validate-token", Role.ANYONE, documented=False)
async def preflight(call: Call) -> web.Response:
    allowed = {"Access-Control-Allow-Headers": "Authorization, Content-Type"}
    return web.Response(status=204, headers=allowed)


def for_any_origin(handler: Handler) -> Handler:
    """Let a player in a browser read the answer. It still needs its token, and to pass the gate."""

    async def handle(request: web.Request) -> web.StreamResponse:
        response = await handler(request)
        response.headers["Access-Control-Allow-Origin"] = "*"
        return response

    return handle
