"""What a store says of itself and of a listener."""

from msgspec import Struct

from topics.requests import Recommendation


class Stats(Struct, omit_defaults=True):
    """`plays` counts each play once, skips included. Playlists are among the `sessions`."""

    plays: int
    skips: int
    users: int
    tracks: int
    artists: int
    sessions: int
    playlists: int
    digest: str | None = None


class Profile(Struct):
    user: str
    plays: int
    top_artists: list[tuple[str, int]]
    recent: list[Recommendation]
