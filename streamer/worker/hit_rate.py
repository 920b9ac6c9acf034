"""Each model's live hit rate: how often a user's next play was a listen from their last list.

Plays arrive late, twice, and corrected. So a list stays open for a while, and is judged anew from
the state's timeline whenever its user is heard of. The state says what is a skip or a duplicate.
"""

import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from state.derived.timeline import SAME_SOURCE_SECONDS
from state.facts.batch import Batch, Plays
from state.facts.names import track_id_of
from state.state import State
from state.tables import LISTEN, SKIP, UNTIMED
from topics.messages import Forget, PlayingNow, TrackName
from topics.requests import Recommendation, Request

MOST_TRACKS = 1_000_000
OPEN_SECONDS = 1800
_MOST_LISTS_A_USER = 32
# What a list's own bookkeeping weighs, in tracks.
_LIST_OVERHEAD = 60
# A player's clock may run this far behind the worker's.
_CLOCK_SLACK = 2
# So many of a user's latest reports are read when a list is served, and when it is judged.
_REPORTS_AT_SERVING, _REPORTS_AT_JUDGING = 8, 64


class _Report(NamedTuple):
    time: int
    track_id: str
    counted_as: int


@dataclass(eq=False, slots=True)
class _Served:
    user: str
    model: str
    at: float
    track_ids: list[str]
    # The reports from `since` on that were stored before the list was made, by time and track.
    since: float
    stored: list[tuple[int, str]]
    # The tracks that it was made to follow, oldest first, and whether the last is yet to be stored.
    context: list[str]
    awaits_last: bool
    # The first other track that the player then said it was playing, and when.
    announced: tuple[int, str] | None = None
    # None while there is nothing to score it against.
    hit: bool | None = None

    def next_among(self, reports: list[_Report]) -> _Report | None:
        """The first play that the list knew nothing of."""
        if len(reports) == _REPORTS_AT_JUDGING and reports[0].time > self.since:
            return None  # it may be among those that were not read
        awaited = self.context[-1] if self.awaits_last else None
        for report in reports:
            if report.time < self.since or report.counted_as not in (LISTEN, SKIP, UNTIMED):
                continue
            if report[:2] in self.stored:
                continue
            if report.track_id == awaited:
                awaited = None
            elif self.precedes(report) or report.track_id not in self.context:
                return report
        return None

    def precedes(self, play: _Report) -> bool:
        return play.time >= self.at - _CLOCK_SLACK

    def verdict(self, play: _Report) -> bool | None:
        if not self.track_ids or not self.precedes(play) or play.counted_as == UNTIMED:
            return None
        began, track_id = self.announced or play[:2]
        if track_id != play.track_id and began <= play.time:
            return None  # another track came between, whose play was never reported
        return play.counted_as == LISTEN and play.track_id in self.track_ids


class HitRates:
    """Beyond `most_tracks` in open lists, new ones go unscored. None of this is stored."""

    def __init__(
        self, most_tracks: int = MOST_TRACKS, clock: Callable[[], float] = time.time
    ) -> None:
        self._clock, self._room = clock, most_tracks
        self._open: OrderedDict[_Served, None] = OrderedDict()
        self._by_user: dict[str, list[_Served]] = {}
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
        reports = _latest_reports(state, user, _REPORTS_AT_SERVING)
        last = reports[-1] if reports else _Report(0, "", LISTEN)
        session_start = now - state.settings.session_gap
        since = max(session_start, min(last.time, now - _CLOCK_SLACK))
        playing: Any = state.people.playing_now.get(user)
        context, awaits_last = [], False
        if request.recent:
            context = list(map(_id_of, request.recent[-_REPORTS_AT_SERVING:]))
            awaits_last = context[-1] != last.track_id
        elif playing and playing.played_at >= max(last.time, session_start):
            context = [_id_of(playing)]
            began_later = playing.played_at > last.time + SAME_SOURCE_SECONDS
            awaits_last = began_later or context[-1] != last.track_id
        served = _Served(
            user=user,
            model=model,
            at=now,
            track_ids=[track.track_id for track in tracks],
            since=since,
            stored=[report[:2] for report in reports if report.time >= since],
            context=context,
            awaits_last=awaits_last,
        )
        self._open[served] = None
        self._by_user.setdefault(user, []).append(served)
        self._room -= len(tracks) + _LIST_OVERHEAD

    def observe(self, state: State, batch: Batch) -> None:
        """Take note of a batch that the state has applied."""
        self._close_old()
        if not self._open:
            return
        heard_of: set[str] = set()
        for part in batch:
            if isinstance(part, Plays):
                heard_of.update(filter(self._by_user.__contains__, part.users))
            elif isinstance(part, PlayingNow):
                heard_of.add(str(part.user))
                self._note_playing(part)
            elif isinstance(part, Forget):
                for served in list(self._by_user.get(str(part.user), ())):
                    self._close(served)
        for user in heard_of & self._by_user.keys():
            lists = self._by_user[user]
            since = min(served.since for served in lists)
            self._judge(lists, _latest_reports(state, user, _REPORTS_AT_JUDGING, since))

    def _note_playing(self, playing: PlayingNow) -> None:
        began, track_id = cast(int, playing.played_at), _id_of(playing)
        for served in self._by_user.get(str(playing.user), ()):
            known = [*(it for _, it in served.stored), *served.context[-1:]]
            if began >= served.since and track_id not in known:
                served.announced = min(served.announced or (began, track_id), (began, track_id))

    def _judge(self, lists: list[_Served], reports: list[_Report]) -> None:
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

    def _close(self, served: _Served) -> None:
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


def _id_of(name: TrackName | str | int) -> str:
    if not isinstance(name, TrackName):
        return str(name)
    track_id = None if name.track_id is None else str(name.track_id)
    return track_id_of(track_id, name.artist, name.title)


def _latest_reports(state: State, user: str, most: int, since: float = 0) -> list[_Report]:
    if (row := state.people.ids.get(user)) is None:
        return []
    timeline = state.tables.timeline.last(row, most)
    first = timeline["time"].searchsorted(since)
    details: list[Any] = state.catalogue.details
    columns = (timeline[field][first:].tolist() for field in ("time", "track", "counted_as"))
    return [_Report(at, details[track][0], how) for at, track, how in zip(*columns, strict=True)]
