"""The favourites of the people that a user follows."""

import heapq
import math

from scoring.signals.signal import Signal
from scoring.sums import Sums, add
from state.kernel import empty, i4, kernel
from state.tables import Tables
from topics.requests import Request


@kernel
def _add_favorites(tables: Tables, user: int, plays: int, weight: float, tracks: Sums) -> None:
    tallies = tables.user_tracks[user]
    favorites, size = empty(len(tallies) + 1, i4), 0
    for tally in tallies:
        favorites[size] = tally.key - 1
        size += tally.plays >= plays
    for track in favorites[:size]:
        add(tracks, track, weight)


class Friends(Signal):
    """Kamehkhosh, eq. 9: the sum of pop(f) over the friends f who played t at least 5 times.

    pop(f) = log(1 + the followers of f).
    """

    reason = "a favourite of people you follow"

    def score(self, request: Request, tracks: Sums) -> None:
        people, plays = self.context.state.people, self.settings.paper.friends.favorite_plays
        friends = people.follows.get(request.user, ())  # type: ignore[arg-type]
        listening = (it for it in friends if it in people.ids)
        ranked = ((len(people.followers[it]), it) for it in listening)
        for followers, name in heapq.nlargest(self.bounds.friends, ranked):
            _add_favorites(self.tables, people.ids[name], plays, math.log1p(followers), tracks)
