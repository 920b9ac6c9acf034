"""What a store says of itself and of a listener."""

import operator

from msgspec import Struct, structs

from topics.requests import Recommendation


class Stats(Struct, omit_defaults=True):
    """`plays` counts each play once, skips included. Playlists are among the `sessions`.

    `tracks`, `artists` and `sessions` are those of the window and the declared catalogue.
    """

    plays: int
    skips: int
    users: int
    tracks: int
    artists: int
    sessions: int
    playlists: int
    # The listeners whose whole history is here: on a sharded worker, those of its shards.
    held_users: int
    # Only a sharded worker's store has this. Its counts and digest then cover only the window and
    # these shards' listeners.
    held_shards: list[int] | None = None
    digest: str | None = None


class Profile(Struct):
    user: str
    plays: int
    top_artists: list[tuple[str, int]]
    recent: list[Recommendation]


class Applied(Struct, frozen=True):
    """What a batch changed. `untimed` plays are among `plays`, and are in no session."""

    plays: int = 0
    duplicates: int = 0
    untimed: int = 0
    facts: int = 0
    forgotten: int = 0

    def __add__(self, other: Applied) -> Applied:
        return Applied(*map(operator.add, structs.astuple(self), structs.astuple(other)))
