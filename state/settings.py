"""The settings that shape the tables. Changing one takes a rebuild."""

from typing import Annotated

from msgspec import Meta, Struct

UNBOUNDED = 1_000_000_000
Bound = Annotated[int, Meta(ge=1, le=UNBOUNDED)]


class TableSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each of these changes results."""

    # Seconds of silence that end a session.
    session_gap: Bound = 1800
    # Two tracks, or two artists, co-occur when at most this many plays apart.
    pair_window: Bound = 5
    # A longer session is counted in parts, so that no play costs more than this many.
    longest_session: Bound = 2500
    # About how many of the newest plays the community's tables hold.
    window_plays: Bound = 20_000_000
