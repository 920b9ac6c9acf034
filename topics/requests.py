"""Requests for recommendations, and their replies."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta, Struct

from topics import limits
from topics.messages import Identifier, Text, Time, TrackName

Mode = Literal["next", "radio", "discover"]
Only = Literal["declared", "located"]


class Seed(TrackName, kw_only=True):
    """A track of the current session, or an artist alone."""

    skipped: bool | None = None
    autoplay: bool | None = None


class Boost(TrackName, kw_only=True, forbid_unknown_fields=True):
    """Multiplies the score of a track, of an artist's tracks, or of those with a tag."""

    tag: Text | None = None
    factor: Annotated[float, Meta(ge=0, le=1e6)]


_TagNames = Annotated[list[Text], Meta(max_length=limits.TAGS)]
_Candidates = Annotated[list[TrackName | Identifier], Meta(max_length=limits.CANDIDATES)]


class Request(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A question. In a list of tracks, a bare string or number is a track id."""

    id: Text | int | None = None
    user: Identifier | None = None
    recent: Annotated[list[Seed | Identifier], Meta(max_length=limits.RECENT_TRACKS)] | None = None
    n: Annotated[int, Meta(description=f"1 to {limits.LIST_LENGTH}; 20 by default")] | None = None
    model: Text | None = None
    mode: Mode | None = None
    weights: dict[Text, Annotated[float, Meta(ge=0, le=1e6)]] | None = None
    exclude: Annotated[list[TrackName | Identifier], Meta(max_length=limits.EXCLUDED)] | None = None
    candidates: _Candidates | None = None
    tags: _TagNames | None = None
    without_tags: _TagNames | None = None
    boost: Annotated[list[Boost], Meta(max_length=limits.BOOSTS)] | None = None
    max_per_artist: Annotated[int, Meta(ge=1, le=limits.LIST_LENGTH)] | None = None
    only: Only | None = None
    variant: Text | None = None
    region: Text | None = None
    at: Time | None = None
    explain: bool | None = None
    after: Annotated[str, Meta(max_length=limits.LOCATION_LENGTH)] | None = None
    reply_to: Text | None = None


class RequestFields(TypedDict, total=False):
    """The keywords of `recommend`: a Request's fields, where a dict may stand for a struct.

    Each is optional, and None is the same as leaving it out.
    """

    id: str | int | None
    """What the reply repeats as its own `id`."""
    user: str | int | None
    """Whose taste to use. With none, or a new one, the answer is not personal."""
    recent: Sequence[Seed | Mapping[str, Any] | str | int] | None
    """Tracks, oldest first, that stand in for the user's current session and are not stored.

    Each is an id, a track's fields or an `artist` alone, and can be marked `skipped` or `autoplay`.
    The reply's `unmatched` lists those that match nothing.
    """
    n: int | None
    """How many tracks, from 1 to 1,000. The default is 20."""
    model: str | None
    """The model that ranks them. The default is that of the user's variant, or else "hybrid"."""
    mode: Mode | None
    """The likeliest "next" tracks (the default), a "radio" queue, or unheard ones to "discover"."""
    weights: Mapping[str, float] | None
    """Weights of the "paper" model's signals, by name. The default is the settings'."""
    exclude: Sequence[TrackName | Mapping[str, Any] | str | int] | None
    """What to leave out: ids, tracks' fields, or `{"artist": ...}` for all of an artist's."""
    candidates: Sequence[TrackName | Mapping[str, Any] | str | int] | None
    """Up to 10,000 tracks to rank, and no others. The reply's `unmatched` lists unknown ones."""
    tags: Sequence[str] | None
    """Keeps only the tracks that have one of these tags."""
    without_tags: Sequence[str] | None
    """Leaves out the tracks that have any of these."""
    boost: Sequence[Boost | Mapping[str, Any]] | None
    """Each is a track's fields, an `artist` alone or a `tag`, with a `factor` for the score."""
    max_per_artist: int | None
    """The most tracks by one artist. The default is 2 in "discover", and otherwise no limit."""
    only: Only | None
    """Keeps only the tracks that are "declared", or those "located" at a file or a URL."""
    variant: str | None
    """The variant to use, in place of the user's own."""
    region: str | None
    """Leaves out the tracks whose `regions` lack it."""
    at: int | float | str | datetime | None
    """The time to answer for, as Unix seconds, or ISO 8601 or a datetime with a zone.

    The default is now. It ages the signals, and does not rewind the state.
    """
    explain: bool | None
    """Whether to add `reasons` to each track."""
    after: str | None
    """A position that publishing returned, for the answer to wait for. Recommender ignores it."""
    reply_to: str | None
    """The Kafka topic for the reply. Client puts its own in its place; Recommender ignores it."""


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


class Reply(Struct, omit_defaults=True, gc=False):
    id: str | int | None
    tracks: list[Recommendation]
    # What made the list. Only a worker of version 0.1.0 leaves out the first two.
    list_id: str | None
    model: str | None
    variant: str | None
    # The listener's long-term history was not at hand.
    partial: bool = False
    # The first items of `recent` and `candidates` that match neither a track nor an artist.
    unmatched: list[TrackName] | None = None


class ErrorReply(Struct):
    id: str | int | None
    error: Problem


# Any message, request or reply as it goes on the wire.
to_json: Callable[[object], bytes] = msgspec.json.Encoder().encode
