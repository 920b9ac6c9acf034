"""The part of the ListenBrainz API that scrobbling players use."""

import time
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Meta, Raw, Struct

from streamer.web import limits
from streamer.web.access import ANYONE, Role
from streamer.web.errors import Unauthorized
from streamer.web.listener_input import confined
from streamer.web.player_routes import check_all, decode_envelope, store
from streamer.web.routing import Call, Routes
from topics.errors import InvalidMessage
from topics.limits import TEXT_LENGTH
from topics.messages import Message, Milliseconds, Text
from topics.validation import check_message

routes = Routes()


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


class Submitted(Struct):
    status: Literal["ok"]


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
    user, now = call.caller.user, time.time()
    if user is None:
        raise Unauthorized(_NO_LISTENER)
    submission = decode_envelope(call.body, Submission[Raw])
    kind = submission.listen_type
    if kind != "import" and len(submission.payload) > 1:
        raise InvalidMessage(f"{kind} takes exactly one listen: send several as import")

    def check(data: bytes) -> Message:
        fields = _fields_of(data, kind == "playing_now") | {"user": user}
        return confined(user, check_message(fields, now))

    await store(call, await check_all(call, submission.payload, check))
    return Submitted("ok")


def _fields_of(data: bytes, playing_now: bool) -> dict[str, Any]:
    if len(data) > limits.LISTEN_BYTES:
        raise InvalidMessage(f"a listen is over the limit of {limits.LISTEN_BYTES:,} bytes")
    listen = decode_envelope(data, Listen, strict=False)
    if playing_now != (listen.listened_at is None):
        raise InvalidMessage(f"listened_at is {'not for playing_now' if playing_now else 'needed'}")
    track = listen.track_metadata
    info = track.additional_info if isinstance(track.additional_info, dict) else {}
    return {
        "type": "playing_now" if playing_now else "play",
        "played_at": listen.listened_at,
        "artist": track.artist_name,
        "title": track.track_name,
        "album": _text(track.release_name),
        "uri": _text(info.get("recording_mbid")) or _text(info.get("spotify_id")),
        "duration_ms": _length(info.get("duration_ms"), 1) or _length(info.get("duration"), 1000),
        # Two programs that report one play are two sources, and so are matched within 90 s.
        "source": _text(info.get("submission_client")) or "listenbrainz-api",
    }


# A player drops a refused play, so an odd value in an optional field is only left out.
def _text(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= TEXT_LENGTH else None


def _length(value: object, unit_ms: int) -> float | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(msgspec.convert(value, float, strict=False) * unit_ms, Milliseconds)
    return None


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
