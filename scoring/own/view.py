"""All that a user's own model can see of the state."""

from typing import Any, NamedTuple

import numpy as np

from scoring.request.context import Context
from state.facts.names import fold
from state.tables import CHOSEN, LISTEN, NONE, SKIP
from topics.messages import TrackName
from topics.requests import Request


class Start(NamedTuple):
    """A listen or a skip. An entry of the listener's playlists has `played_at` 0."""

    track_id: str
    played_at: int
    skipped: bool


class View:
    """It is good for one call of `score`. Tracks go by id, and all that it gives is a copy.

    Attributes:
        user: Whose request it is, or None.
        at: The time to answer for, in Unix seconds.
        n: How many tracks are wanted. Some may be filtered out, so score more.
    """

    def __init__(self, context: Context, request: Request) -> None:
        self._context, self._tables = context, context.tables
        self.user = None if request.user is None else str(request.user)
        self.at, self.n = int(context.query.asked["at"]), int(context.query.asked["wanted"])

    def _details(self, tracks: Any) -> list[Any]:
        return self._context.state.cache.details_of(self._context.listener, tracks)

    def _ids(self, tracks: Any) -> list[str]:
        return [it[0] for it in self._details(tracks)]

    def _track(self, track_id: str) -> int:
        return next(iter(self._context.names.tracks(track_id)), NONE)

    @property
    def session(self) -> list[str]:
        """The known tracks of `recent`, or else of the listener's last session, oldest first."""
        tracks = self._context.query.seeds[0]["track"]
        return self._ids(tracks[tracks >= 0])

    @property
    def requested(self) -> list[str]:
        """The request's `candidates`, or some tracks that its `tags` and `boost` ask for."""
        return self._ids(self._context.query.put_forward[0])

    def history(self, n: int = 1000) -> list[Start]:
        """The listens and skips among the listener's last `n` reports, oldest first."""
        timeline = self._tables.own_timeline.last(int(self._context.query.asked["own"]), max(0, n))
        timeline = timeline[(timeline["counted_as"] >= LISTEN) & (timeline["counted_as"] <= SKIP)]
        times, skipped = timeline["time"].tolist(), (timeline["counted_as"] == SKIP).tolist()
        return list(map(Start, self._ids(timeline["track"]), times, skipped))

    def artist(self, track_id: str) -> str | None:
        track = self._track(track_id)
        return None if track == NONE else self._details(np.array([track]))[0][1]

    def tracks_by(self, artist: str, n: int = 100) -> list[str]:
        """The most widely heard first."""
        found = self._context.names.artist(TrackName(artist=artist), "") if fold(artist) else NONE
        return [] if found == NONE else self._ids(self._tables.hits[found]["item"][:n])

    def listeners(self, track_id: str) -> float:
        """How many have heard it, in the window. One who got it by `autoplay` is a quarter."""
        track = self._track(track_id)
        return 0.0 if track == NONE else int(self._tables.tracks["reach"][track]) / CHOSEN

    def played_with(self, track_id: str, n: int = 100) -> dict[str, int]:
        """The tracks that most sessions have close to this one, with the counts, largest first."""
        if (track := self._track(track_id)) == NONE:
            return {}
        pairs = self._tables.track_pairs[track]
        others, places = np.unique(pairs["item"], return_inverse=True)
        counts = np.bincount(places, pairs["count"], len(others)).astype(int)
        best = np.lexsort((self._tables.tracks["tiebreak"][others], -counts))[:n]
        best = best[counts[best] > 0]
        return dict(zip(self._ids(others[best]), counts[best].tolist(), strict=True))
