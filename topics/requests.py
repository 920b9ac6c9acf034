"""Requests for recommendations, and their replies."""

from typing import Annotated, Literal

import msgspec
import orjson
from msgspec import Meta, Struct

from topics import limits
from topics.messages import Identifier, Text, Time, TrackName


class Seed(TrackName, kw_only=True):
    """A track of the current session, or an artist alone."""

    skipped: bool | None = None
    autoplay: bool | None = None


class Request(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A question. In `recent` and `exclude`, a bare string or number is a track id."""

    id: Text | int | None = None
    user: Identifier | None = None
    recent: Annotated[list[Seed | Identifier], Meta(max_length=limits.RECENT_TRACKS)] | None = None
    n: Annotated[int, Meta(description=f"1 to {limits.LIST_LENGTH}; 20 by default")] | None = None
    model: Text | None = None
    mode: Literal["next", "radio", "discover"] | None = None
    weights: dict[Text, Annotated[float, Meta(ge=0, le=1e6)]] | None = None
    exclude: Annotated[list[TrackName | Identifier], Meta(max_length=limits.EXCLUDED)] | None = None
    region: Text | None = None
    at: Time | None = None
    explain: bool | None = None
    after: Annotated[str, Meta(max_length=limits.LOCATION_LENGTH)] | None = None
    reply_to: Text | None = None


class Recommendation(Struct, omit_defaults=True, gc=False):
    """A track of a reply. Padding from the fallbacks scores 0."""

    score: float
    track_id: str
    artist: str | None
    title: str | None
    album: str | None = None
    uri: str | None = None
    location: str | None = None
    reasons: list[str] | None = None


class Problem(Struct):
    code: str
    message: str


class Reply(Struct, gc=False):
    id: str | int | None
    tracks: list[Recommendation]


class ErrorReply(Struct):
    id: str | int | None
    error: Problem


def to_json(value: object) -> bytes:
    """Any message, request or reply as it goes on the wire."""
    return orjson.dumps(msgspec.to_builtins(value))
