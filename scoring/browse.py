"""Looking up tracks and listeners, for people rather than for scores."""

import heapq
from collections import Counter
from typing import Any

import numpy as np

from state.names import fold
from state.state import State
from state.tables import LISTEN, NONE, UNTIMED
from topics.requests import Recommendation
from topics.stats import Profile

_TOP_ARTISTS = 10
_RECENT = 10


class Browser:
    def __init__(self, state: State) -> None:
        self._state = state

    def find(self, artist: str, title: str | None) -> list[str]:
        catalogue = self._state.catalogue
        if title is not None:
            tracks = list(catalogue.named.get((fold(artist), fold(title)), ()))
        else:
            known = catalogue.artist_ids.get(fold(artist))
            tracks = [] if known is None else catalogue.tracks_of(known)
        return [self.track(track).track_id for track in tracks]

    def listeners(self, prefix: str, n: int) -> list[str]:
        people, stored = self._state.people, self._state.tables.timeline["size"]
        prefix = prefix.casefold()
        names = (it for it in people.ids if it.casefold().startswith(prefix))
        return heapq.nsmallest(n, (it for it in names if stored[people.ids[it]]))

    def profile(self, name: str) -> Profile | None:
        tables, user = self._state.tables, self._state.people.ids.get(name)
        if user is None:
            return None
        tallies = tables.row("user_tracks", user)
        tallies = tallies[tallies["plays"] > 0]
        plays: Counter[int] = Counter()
        artists = tables.tracks["artist"][tallies["key"] - 1]
        for artist, count in zip(artists.tolist(), tallies["plays"].tolist(), strict=True):
            plays[artist] += count
        del plays[NONE]
        names = self._state.catalogue.artists
        top = heapq.nsmallest(_TOP_ARTISTS, plays, key=lambda it: (-plays[it], names[it]))
        timeline = tables.row("timeline", user)
        heard = timeline["track"][np.isin(timeline["counted_as"], (LISTEN, UNTIMED))]
        return Profile(
            name,
            int(tables.users["plays"][user]),
            [(self._state.catalogue.artist_name(artist), plays[artist]) for artist in top],
            [self.track(track) for track in heard[-_RECENT:].tolist()],
        )

    def track(self, track: int, score: float = 0.0) -> Recommendation:
        details: Any = self._state.catalogue.details[track]
        return Recommendation(score, *details)
