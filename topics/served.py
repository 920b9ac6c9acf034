"""A line of the log of served lists."""

from typing import Any

from msgspec import Struct

from topics.requests import Mode, Reply, Request


class Served(Struct, gc=False):
    list_id: str
    user: str | None
    # The request's time, and the worker's clock. Both are Unix seconds.
    at: int
    served_at: float
    model: str
    variant: str | None
    mode: Mode
    tracks: list[str]

    @classmethod
    def of(cls, request: Request, reply: Reply, now: float) -> Served:
        asked: Any = request
        return cls(
            str(reply.list_id),
            asked.user,
            asked.at,
            now,
            str(reply.model),
            reply.variant,
            request.mode or "next",
            [track.track_id for track in reply.tracks],
        )
