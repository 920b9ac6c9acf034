"""Tracks that a user has played before."""

import math

import numpy as np

from scoring.request.context import Context
from scoring.request.query import Query
from scoring.signals.fast_sums import AHEAD, add_at
from scoring.signals.shared import add_seed_artists, seed_tracks, unknown_seeds
from scoring.signals.signal import Signal
from scoring.sums import Sums, clear
from state.derived.tallies import is_play
from state.facts.extras import label_at
from state.kernel import Array, Record, empty, f8, i8, int64, kernel, prefetch, routine
from state.past.own import NOBODY, place_in_window
from state.tables import DAY, LISTEN, NONE, Tables
from topics.requests import Request


class _Rule(Record):
    """The weights of the three candidate sets, and then the other settings."""

    popular: f8
    same_time: f8
    same_artist: f8
    popular_share: f8
    seconds: f8
    half_life: f8  # 0 for the ratio of times
    only_in_mode: bool
    session_plays: i8
    history_plays: i8


class _Heard(Record):
    last: i8
    same_time: bool


_REASONS = {
    "R1": "a popular track that you have played before",
    "R2": "you have played it at this time of day",
    "R3": "you have played it before, and are playing its artist",
    "R4": "you have played it before",
}


@routine
def _count_earlier_plays(tables: Tables, query: Query, rule: _Rule, tracks: Sums) -> Array[_Heard]:
    """Count each track's plays in `lth`, newest first, and return when they were."""
    asked = query.asked
    timeline = tables.own_timeline[asked.own]
    heard, counted, size = empty(min(len(timeline), rule.history_plays), _Heard), 0, 0
    # The current session is the one of the last listen, so it has the first label met.
    current, label = 0 if asked.session == NONE else len(tables.listens[asked.session]), NONE
    for place in range(len(timeline) - 1, -1, -1):
        entry = timeline[place]
        prefetch(tracks.places, timeline[max(0, place - 2 * AHEAD)].track)
        inside = place_in_window(tables, asked.own, place) if current else NONE
        if inside != NONE and tables.timeline_artists[asked.user][inside] != NONE:
            its_label = label_at(tables.marks[asked.user], inside)
            label = its_label if label == NONE else label
            if its_label == label:
                current -= 1
                continue
        if not is_play(entry.counted_as):
            continue
        heard[size].last, heard[size].same_time = entry.time, False
        size = add_at(tracks, size, entry.track, 1.0)
        about = heard[tracks.places[entry.track] - 1]
        apart = (asked.at - int64(entry.time)) % DAY
        about.same_time |= (min(apart, DAY - apart) <= rule.seconds) & (entry.counted_as == LISTEN)
        counted += 1
        if counted == rule.history_plays:
            break
    tracks.state.size = size
    return heard[:size]


@kernel
def _add_repeats(
    tables: Tables, query: Query, rules: Array[_Rule], artists: Sums, seen: Sums, tracks: Sums
) -> None:
    rule = rules[0]
    if query.asked.own == NOBODY:
        return
    heard = _count_earlier_plays(tables, query, rule, tracks)
    seeds, repeats = seed_tracks(query, rule.session_plays, seen), 0
    for seed in seeds:
        repeats += tracks.places[seed] > 0
    if rule.only_in_mode and 2 * repeats <= len(seeds) + unknown_seeds(query, rule.session_plays):
        clear(tracks)
        return
    add_seed_artists(query, rule.session_plays, artists)
    popular = rule.popular_share * tables.totals.most_track_sessions
    # Scaling cancels any common factor. So ages count from the newest candidate, and the
    # scores of a history that ended long ago do not all round to 0.
    newest = NONE
    for place in range(len(heard)):
        prefetch(tables.tracks, tracks.items[min(place + 2 * AHEAD, len(heard) - 1)])
        about, last = tables.tracks[tracks.items[place]], heard[place].last
        weight = rule.popular * (about.sessions >= popular)
        weight += rule.same_time * heard[place].same_time
        weight += rule.same_artist * (about.artist != NONE and artists.places[about.artist] > 0)
        if weight:
            newest = max(newest, last)
            weight *= math.exp2((last - newest) / rule.half_life) if rule.half_life else last
        tracks.values[place] *= weight
    clear(artists)


class Repetition(Signal):
    """Kamehkhosh, eq. 4: the plays of t in `lth` × the decay since the last, for t in a set.

    R1 is the popular tracks, R2 those played at this time of day, R3 those by the artists of `h`,
    and R4 a weighted sum of R2 and R3. The decay is 2^(−age / half-life), or the paper's
    time of the last play / start of `h`.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        mine = self.settings.paper.repetition
        self.reason = _REASONS[mine.strategy]
        sets = {"R1": (1, 0, 0), "R2": (0, 1, 0), "R3": (0, 0, 1)}
        weights = sets.get(mine.strategy, (0, mine.time_share, 1 - mine.time_share))
        half_life = mine.half_life_days * DAY if mine.decay == "exponential" else 0
        rule = *weights, mine.popular_share, mine.hours * 3600, half_life, mine.only_in_mode
        limits = self.bounds.session_plays, self.bounds.history_plays
        self._rules = np.array([(*rule, *limits)], _Rule)

    def score(self, request: Request, tracks: Sums) -> None:
        space = self.context.sums("artists"), self.context.sums("tracks", "seen")
        _add_repeats(self.tables, self.query, self._rules, *space, tracks)
