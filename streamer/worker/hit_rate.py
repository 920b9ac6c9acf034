"""Each model's live hit rate: how often a user's next play was a listen from their last list.

Plays arrive late, twice, and corrected. So a list stays open for a while, and is judged anew from
the state's timeline whenever its user is heard of. The state says what is a skip or a duplicate.
"""

import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from state.facts.batch import Batch, Plays
from state.state import State
from streamer.worker.served_list import (
    REPORTS_JUDGED,
    REPORTS_KNOWN,
    ServedList,
    id_of,
    latest_reports,
)
from topics.messages import Forget, PlayingNow
from topics.requests import Recommendation, Request

MOST_TRACKS = 1_000_000
OPEN_SECONDS = 1800
_MOST_LISTS_A_USER = 32
# What a list's own bookkeeping weighs, in tracks.
_LIST_OVERHEAD = 60


class HitRates:
    """Beyond `most_tracks` in open lists, new ones go unscored. None of this is stored."""

    def __init__(
        self, most_tracks: int = MOST_TRACKS, clock: Callable[[], float] = time.time
    ) -> None:
        self._clock, self._room = clock, most_tracks
        self._open: OrderedDict[ServedList, None] = OrderedDict()
        self._by_user: dict[str, list[ServedList]] = {}
        self._is_mid_batch = False
        # Lists by model and verdict. `_judged` includes the open ones.
        self._judged: Counter[tuple[str, bool | None]] = Counter()
        self._closed: Counter[tuple[str, bool | None]] = Counter()

    @property
    def trials(self) -> Counter[str]:
        """Like `hits`, it counts closed lists only, since a counter must never fall."""
        self._close_old()
        return _by_model(self._closed, True, False)

    @property
    def hits(self) -> Counter[str]:
        self._close_old()
        return _by_model(self._closed, True)

    def rates(self) -> dict[str, float]:
        """With the open lists as they stand."""
        hits, trials = _by_model(self._judged, True), _by_model(self._judged, True, False)
        return {model: hits[model] / count for model, count in trials.items()}

    def served(
        self, state: State, request: Request, model: str, tracks: list[Recommendation]
    ) -> None:
        """Whatever time a request names, its list is served now."""
        now, user = self._close_old(), str(request.user)
        lists = self._by_user.get(user, [])
        if self._room < len(tracks) + _LIST_OVERHEAD or len(lists) >= _MOST_LISTS_A_USER:
            tracks = []
        # A list with nothing to score matters only for ending the one before it.
        if not tracks and not (lists and lists[-1].track_ids):
            return
        track_ids = [track.track_id for track in tracks]
        context = list(map(id_of, request.recent[-REPORTS_KNOWN:])) if request.recent else []
        playing = state.people.playing_now.get(user)
        served = ServedList(user, model, now, track_ids, context, playing)
        self._open[served] = None
        self._by_user.setdefault(user, []).append(served)
        self._room -= len(tracks) + _LIST_OVERHEAD
        if self._is_mid_batch:
            self._note_history(state, user)

    @contextmanager
    def watching(self, state: State, batch: Batch) -> Iterator[None]:
        """Apply each batch inside this.

        Reading a timeline would add a quarter to a request's cost, so it waits until a batch is
        about to change that timeline.
        """
        for user in self._users_with_lists(state, batch):
            self._note_history(state, user)
        self._is_mid_batch = True
        try:
            yield
        finally:
            self._is_mid_batch = False
        self._close_old()
        if self._open:
            self._note_facts(batch)
        for user in self._users_with_lists(state, batch):
            self._judge(state, user)

    def _users_with_lists(self, state: State, batch: Batch) -> set[str]:
        """Plays from before any open list's session, as an import has, change no verdict."""
        users: set[str] = set()
        if self._open:
            earliest = next(iter(self._open)).at - state.settings.session_gap
            for part in batch:
                if isinstance(part, Plays) and part.rows["played_at"].max(initial=0) >= earliest:
                    users.update(filter(self._by_user.__contains__, part.users))
                elif isinstance(part, PlayingNow) and part.user in self._by_user:
                    users.add(str(part.user))
        return users

    def _note_history(self, state: State, user: str) -> None:
        if lists := [served for served in self._by_user[user] if not served.knows_history]:
            reports = latest_reports(state, user, REPORTS_KNOWN)
            for served in lists:
                served.note_history(reports, state.settings.session_gap)

    def _note_facts(self, batch: Batch) -> None:
        for part in batch:
            if isinstance(part, PlayingNow):
                for served in self._by_user.get(str(part.user), ()):
                    served.note_playing(part)
            elif isinstance(part, Forget):
                for served in list(self._by_user.get(str(part.user), ())):
                    self._close(served)

    def _judge(self, state: State, user: str) -> None:
        lists = self._by_user[user]
        since = min(served.since for served in lists)
        reports = latest_reports(state, user, REPORTS_JUDGED, since)
        # A play belongs to the last list that came before it and did not know of it.
        taken = set()
        for served in reversed(lists):
            play = served.next_among(reports)
            hit = None if play is None or play in taken else served.verdict(play)
            if play is not None and served.precedes(play):
                taken.add(play)
            self._judged[served.model, served.hit] -= 1
            self._judged[served.model, hit] += 1
            served.hit = hit

    def _close_old(self) -> float:
        now = self._clock()
        while self._open and now - (oldest := next(iter(self._open))).at > OPEN_SECONDS:
            self._close(oldest)
        return now

    def _close(self, served: ServedList) -> None:
        del self._open[served]
        self._by_user[served.user].remove(served)
        if not self._by_user[served.user]:
            del self._by_user[served.user]
        self._room += len(served.track_ids) + _LIST_OVERHEAD
        self._closed[served.model, served.hit] += 1


def _by_model(lists: Counter[tuple[str, bool | None]], *verdicts: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for (model, hit), count in lists.items():
        if count and hit in verdicts:
            counts[model] += count
    return counts
