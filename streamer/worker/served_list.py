"""One list that was served, and whether the play that came next was a listen from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from state.derived.timeline import SAME_SOURCE_SECONDS
from state.facts.names import track_id_of
from state.state import State
from state.tables import LISTEN, SKIP, UNTIMED
from topics.messages import PlayingNow, TrackName

# So many of a user's latest reports are read for what a list knew, and for its verdict.
REPORTS_KNOWN, REPORTS_JUDGED = 8, 64
# A player's clock may run this far behind the worker's.
_CLOCK_SLACK = 2


class Report(NamedTuple):
    """A play as the state's timeline has it."""

    time: int
    track_id: str
    counted_as: int


@dataclass(eq=False, slots=True)
class ServedList:
    """Call `note_history` before its user's timeline changes, and before anything else here."""

    user: str
    model: str
    at: float
    track_ids: list[str]
    # The tracks that it was made to follow, oldest first.
    context: list[str]
    playing_then: PlayingNow | None
    knows_history: bool = False
    # The reports from `since` on that were stored before the list was made, by time and track.
    since: float = 0
    stored: Sequence[tuple[int, str]] = ()
    # Whether the last track of the context was yet to be stored.
    awaits_last: bool = False
    # The first other track that the player then said it was playing, and when.
    announced: tuple[int, str] | None = None
    # None while there is nothing to score it against.
    hit: bool | None = None

    def note_history(self, reports: list[Report], session_gap: float) -> None:
        """Take in the user's latest reports, as they were when the list was made."""
        last = reports[-1] if reports else Report(0, "", LISTEN)
        session_start = self.at - session_gap
        self.since = max(session_start, min(last.time, self.at - _CLOCK_SLACK))
        self.stored = [report[:2] for report in reports if report.time >= self.since]
        playing: Any = self.playing_then
        if self.context:
            self.awaits_last = self.context[-1] != last.track_id
        elif playing and playing.played_at >= max(last.time, session_start):
            self.context = [id_of(playing)]
            began_later = playing.played_at > last.time + SAME_SOURCE_SECONDS
            self.awaits_last = began_later or self.context[-1] != last.track_id
        self.knows_history = True

    def note_playing(self, playing: PlayingNow) -> None:
        began, track_id = cast(int, playing.played_at), id_of(playing)
        known = [*(it for _, it in self.stored), *self.context[-1:]]
        if began >= self.since and track_id not in known:
            self.announced = min(self.announced or (began, track_id), (began, track_id))

    def next_among(self, reports: list[Report]) -> Report | None:
        """The first play that the list knew nothing of."""
        if len(reports) == REPORTS_JUDGED and reports[0].time > self.since:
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

    def precedes(self, play: Report) -> bool:
        return play.time >= self.at - _CLOCK_SLACK

    def verdict(self, play: Report) -> bool | None:
        if not self.track_ids or not self.precedes(play) or play.counted_as == UNTIMED:
            return None
        began, track_id = self.announced or play[:2]
        if track_id != play.track_id and began <= play.time:
            return None  # another track came between, whose play was never reported
        return play.counted_as == LISTEN and play.track_id in self.track_ids


def id_of(name: TrackName | str | int) -> str:
    if not isinstance(name, TrackName):
        return str(name)
    track_id = None if name.track_id is None else str(name.track_id)
    return track_id_of(track_id, name.artist, name.title)


def latest_reports(state: State, user: str, most: int, since: float = 0) -> list[Report]:
    if (row := state.people.ids.get(user)) is None:
        return []
    timeline = state.tables.timeline.last(row, most)
    first = timeline["time"].searchsorted(since)
    details: list[Any] = state.catalogue.details_of(timeline["track"][first:])
    columns = (timeline[field][first:].tolist() for field in ("time", "counted_as"))
    return [Report(at, it[0], how) for it, at, how in zip(details, *columns, strict=True)]
