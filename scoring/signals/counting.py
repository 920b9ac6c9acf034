"""The `counting` model: plain counts around the last track, the listener's own and everyone's."""

from msgspec.structs import asdict

from scoring.request.context import Context
from scoring.request.query import Query
from scoring.signals.blend import Blend
from scoring.signals.rules import SequentialRules
from scoring.signals.signal import Signal
from scoring.sums import Sums, add
from state.derived.timeline import artist_key
from state.kernel import Array, int64, kernel, routine
from state.records import TimelineEntry
from state.tables import DAY, NONE, Tables
from topics.requests import Request

# Which of a listener's listens are counted.
_FOLLOWERS, _BY_LAST_ARTIST, _ALL = range(3)


@routine
def _add_followers(
    tables: Tables, timeline: Array[TimelineEntry], keys: Array[int], weight: float, tracks: Sums
) -> None:
    """The listens after the first report, as far as a silence."""
    steps, time = 0, int64(timeline[0].time)
    for place in range(1, len(keys)):
        entry = timeline[place]
        if steps == tables.rules.pair_window or entry.time - time > tables.rules.session_gap:
            break
        if keys[place] != NONE:
            steps, time = steps + 1, int64(entry.time)
            add(tracks, entry.track, weight / steps**2)


@kernel
def _add_own(
    tables: Tables, query: Query, which: int, reports: int, half_life: float, tracks: Sums
) -> None:
    own, seeds = query.asked.own, query.seeds[0]
    timeline, keys = tables.own_timeline[own][-reports:], tables.own_artist_keys[own][-reports:]
    if len(seeds) == 0:
        return
    last = seeds[-1]
    maker = artist_key(last.track, last.artist) if max(last.track, last.artist) >= 0 else NONE
    for place, key in enumerate(keys):
        entry = timeline[place]
        if key == NONE or (which != _ALL and key != maker) or not entry.time:
            continue
        weight = 0.5 ** ((int64(timeline[-1].time) - entry.time) / half_life)
        if which != _FOLLOWERS:
            add(tracks, entry.track, weight)
        elif entry.track == last.track:
            _add_followers(tables, timeline[place:], keys[place:], weight, tracks)


@kernel
def _add_session_followers(tables: Tables, query: Query, plays: int, tracks: Sums) -> None:
    seeds = query.seeds[0][-plays:]
    for at in range(len(seeds)):
        if seeds[at].track == seeds[-1].track:
            for steps, later in enumerate(seeds[at + 1 :][: tables.rules.pair_window], 1):
                if later.track >= 0:
                    add(tracks, later.track, 1 / steps**2)


@kernel
def _add_last_artist(tables: Tables, query: Query, depth: int, tracks: Sums) -> None:
    seeds = query.seeds[0]
    if len(seeds) and seeds[-1].artist != NONE:
        for hit in tables.hits[seeds[-1].artist][:depth]:
            add(tracks, hit.item, float(tables.tracks[hit.item].sessions))


class _OwnFollowers(Signal):
    reason = "you often play it after the last track"
    which = _FOLLOWERS

    def score(self, request: Request, tracks: Sums) -> None:
        bounds, half_life = self.bounds, self.settings.counting.half_life_days * DAY
        reports = bounds.history_plays if self.which == _ALL else bounds.searched_plays
        _add_own(self.tables, self.query, self.which, reports, float(half_life), tracks)


class _OwnArtist(_OwnFollowers):
    reason = "you listen to it, and it is by the last track's artist"
    which = _BY_LAST_ARTIST


class _Favorites(_OwnFollowers):
    reason = "you have been playing it lately"
    which = _ALL


class _SessionFollowers(Signal):
    reason = "it followed the last track earlier in this session"

    def score(self, request: Request, tracks: Sums) -> None:
        _add_session_followers(self.tables, self.query, self.bounds.session_plays, tracks)


class _Artist(Signal):
    reason = "by the last track's artist"

    def score(self, request: Request, tracks: Sums) -> None:
        _add_last_artist(self.tables, self.query, self.bounds.tracks_per_artist, tracks)


_PARTS: dict[str, type[Signal]] = {
    "own_followers": _OwnFollowers,
    "followers": SequentialRules,
    "session_followers": _SessionFollowers,
    "own_artist": _OwnArtist,
    "artist": _Artist,
    "favorites": _Favorites,
}


class Counting(Blend):
    """The sum of weight × count / the largest such count, over six counts."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        weights = asdict(context.settings.counting)
        self._weighted = [(part(context), weights[name]) for name, part in _PARTS.items()]

    def parts(self, request: Request) -> list[tuple[Signal, float]]:
        return self._weighted
