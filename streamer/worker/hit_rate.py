"""Each model's live hit rate: how often a user's next play was in the last list served to them."""

from collections import Counter, OrderedDict
from typing import NamedTuple

from state.batch import Batch, Plays
from state.names import track_id_of
from topics.messages import Forget
from topics.requests import Recommendation

MOST_TRACKS = 1_000_000
# What a list's own bookkeeping weighs, in tracks.
_LIST_OVERHEAD = 30
# A player's clock may run this far behind the worker's.
_CLOCK_SLACK = 2


class _Served(NamedTuple):
    model: str
    at: float
    track_ids: list[str]


class HitRates:
    """The oldest lists are dropped beyond `most_tracks`. None of this is stored."""

    def __init__(self, most_tracks: int = MOST_TRACKS) -> None:
        self.trials: Counter[str] = Counter()
        self.hits: Counter[str] = Counter()
        self._served: OrderedDict[str, _Served] = OrderedDict()
        self._room = most_tracks

    def rates(self) -> dict[str, float]:
        return {model: self.hits[model] / trials for model, trials in self.trials.items()}

    def served(self, user: str, model: str, at: float, tracks: list[Recommendation]) -> None:
        self._drop(user)
        self._served[user] = _Served(model, at, [track.track_id for track in tracks])
        self._room -= len(tracks) + _LIST_OVERHEAD
        while self._room < 0:
            self._drop(next(iter(self._served)))

    def observe(self, batch: Batch) -> None:
        for part in batch:
            if isinstance(part, Forget):
                self._drop(str(part.user))
            elif isinstance(part, Plays) and not self._served.keys().isdisjoint(part.users):
                self._judge(part)

    def _judge(self, plays: Plays) -> None:
        for at, user, mention in plays.rows[["played_at", "user", "mention"]].tolist():
            served = self._served.get(plays.users[user])
            # A play that began before the list was served is a late report, not the next play.
            if served is not None and at >= served.at - _CLOCK_SLACK:
                track_id = track_id_of(*plays.mentions[mention][:3])
                self.trials[served.model] += 1
                self.hits[served.model] += track_id in served.track_ids
                self._drop(plays.users[user])

    def _drop(self, user: str) -> None:
        if (served := self._served.pop(user, None)) is not None:
            self._room += len(served.track_ids) + _LIST_OVERHEAD
