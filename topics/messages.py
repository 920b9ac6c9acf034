"""The facts that the plays topic carries. `topics.validation` makes them from JSON."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from topics import limits

Text = Annotated[str, Meta(max_length=limits.TEXT_LENGTH)]
Identifier = Annotated[str, Meta(min_length=1, max_length=limits.TEXT_LENGTH)] | int
Time = Annotated[int | float | Text, Meta(description="Unix seconds, or ISO 8601 with a zone")]
Milliseconds = Annotated[float, Meta(ge=0, le=limits.LONGEST_MS)]
ListenerSent = Annotated[
    int,
    Meta(
        ge=0,
        le=limits.LATEST_MICROSECOND,
        description="A worker's mark on what a listener's token sent: when, in Unix microseconds",
    ),
]
Number = Annotated[int, Meta(ge=0, le=limits.TRACK_NUMBER)]
Release = Annotated[
    int | float | Text, Meta(description="A year, an ISO 8601 month, date or time, or Unix seconds")
]
TagWeight = Annotated[float, Meta(gt=0, le=limits.TAG_WEIGHT)]
Tags = (
    Annotated[list[Text], Meta(max_length=limits.TAGS)]
    | Annotated[dict[Text, TagWeight], Meta(max_length=limits.TAGS)]
)


class TrackName(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A track: its `track_id`, or else its artist and title."""

    track_id: Identifier | None = None
    artist: Text | None = None
    title: Text | None = None
    album: Text | None = None
    uri: Annotated[Text, Meta(description="A Spotify URI or an MBID. Metadata only.")] | None = None


class Play(TrackName, kw_only=True):
    """One listener started one track."""

    type: Literal["play"] | None = None
    user: Identifier
    played_at: Time
    ms_played: Milliseconds | None = None
    duration_ms: Milliseconds | None = None
    skipped: bool | None = None
    autoplay: bool | None = None
    shuffle: bool | None = None
    session: Text | int | None = None
    source: Text | None = None
    list_id: Annotated[Text, Meta(description="Of the reply that offered this track")] | None = None
    listener_sent_us: ListenerSent | None = None


class PlayingNow(TrackName, kw_only=True, tag="playing_now"):
    """Context for the next answer, not a play. The time is now by default."""

    user: Identifier
    played_at: Time | None = None
    at: Annotated[Time, Meta(description="Another name for played_at")] | None = None


class Part(Struct, frozen=True):
    """Which part of a playlist a message holds. The parts of one version come in order."""

    version: Annotated[int, Meta(ge=0, le=2**32 - 1)]
    index: Annotated[int, Meta(ge=0, lt=limits.PLAYLIST_TRACKS)]
    count: Annotated[int, Meta(ge=1, le=limits.PLAYLIST_TRACKS)]


class Playlist(Struct, kw_only=True, omit_defaults=True, tag="playlist"):
    """One session, never split by time. It replaces an earlier playlist with its id."""

    id: Identifier
    user: Identifier | None = None
    tracks: Annotated[list[TrackName | Identifier], Meta(max_length=limits.PLAYLIST_TRACKS)]
    listener_sent_us: ListenerSent | None = None
    playlist_part: Part | None = None


class Track(TrackName, kw_only=True, tag="track", forbid_unknown_fields=True):
    """Declares a track, anew but for `available` and `regions`: they last until stated again."""

    tags: Tags | None = None
    available: bool | None = None
    regions: Annotated[list[Text], Meta(max_length=limits.REGIONS)] | None = None
    location: Annotated[str, Meta(max_length=limits.LOCATION_LENGTH)] | None = None
    duration_ms: Milliseconds | None = None
    disc: Number | None = None
    number: Number | None = None
    released: Release | None = None


class Tagging(TrackName, kw_only=True, tag="tags"):
    """Sets the tags of a track or, given only an artist, of that artist. It declares nothing."""

    tags: Tags


class Follow(Struct, kw_only=True, tag="follow"):
    """`user` follows `friend`."""

    user: Identifier
    friend: Identifier


class Unfollow(Struct, kw_only=True, tag="unfollow"):
    """`user` no longer follows `friend`."""

    user: Identifier
    friend: Identifier


class Verdict(TrackName, kw_only=True):
    """What a listener says of a track or, given only an artist, of that artist. The last holds."""

    user: Identifier


class Love(Verdict, kw_only=True, tag="love"):
    """The track, or given only an artist that artist, comes more often in this listener's lists."""


class Ban(Verdict, kw_only=True, tag="ban"):
    """The track, or given only an artist that artist, is in none of this listener's lists."""


class Unmark(Verdict, kw_only=True, tag="unmark"):
    """Takes back a love or a ban that names the track or the artist in the same way."""


class Forget(Struct, kw_only=True, tag="forget"):
    """Erases a user."""

    user: Identifier


class Horizon(Struct, kw_only=True, tag="horizon", forbid_unknown_fields=True):
    """In an export: where a window of this size had got to. A larger window ignores it."""

    at: Time
    window_plays: Annotated[int, Meta(ge=1, le=2**62)]


# Among a track's regions, it lifts the limit.
EVERYWHERE = "*"

Fact = (
    PlayingNow
    | Playlist
    | Track
    | Tagging
    | Follow
    | Unfollow
    | Love
    | Ban
    | Unmark
    | Forget
    | Horizon
)
Message = Play | Fact
