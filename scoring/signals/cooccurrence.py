"""Ueda's model, and its two parts."""

import math

from scoring.request.context import Context
from scoring.request.query import Query
from scoring.signals.blend import Blend
from scoring.signals.fast_sums import sum_pairs
from scoring.signals.greatest_hits import Sagh
from scoring.signals.shared import seed_tracks
from scoring.signals.signal import Signal
from scoring.sums import Sums
from state.kernel import empty, f8, kernel, prefetch_all, prefetch_head
from state.tables import Tables
from topics.requests import Request


@kernel
def _add_cooccurring(tables: Tables, query: Query, plays: int, spare: Sums, tracks: Sums) -> None:
    seeds = seed_tracks(query, plays, tracks)
    for seed in seeds:
        prefetch_head(tables.track_pairs, seed)
    for seed in seeds:
        prefetch_all(tables.track_pairs[seed])
    weights = empty(len(seeds), f8)
    for at, seed in enumerate(seeds):
        total, row = 0, tables.track_pairs[seed]
        for place in range(len(row)):
            total += row[place].count
        rarity = math.log(tables.totals.most_track_sessions / tables.tracks[seed].sessions + 1)
        weights[at] = rarity / total if total else 0.0
    sum_pairs(tables.track_pairs, seeds, weights, spare, tracks)


class TrackPart(Signal):
    """Ueda, eq. 9 and 10: Σ over a in `h` of cooc(a, t) / total_cooc(a) × rarity(a).

    cooc counts the sessions that hold both, and rarity(a) = log(max_count / count(a) + 1).
    """

    reason = "often played with the tracks you are playing"

    def score(self, request: Request, tracks: Sums) -> None:
        spare = self.context.sums("tracks", "pairs")
        _add_cooccurring(self.tables, self.query, self.bounds.session_plays, spare, tracks)


class ArtistPart(Sagh):
    """Ueda, eq. 11 and 12, where the artist A of t is in `h`.

    count(t) / (the sum of count over A's tracks) × log(max_sessions / sessions(A) + 1).
    """

    shares = True


class Cooccurrence(Blend):
    """Ueda, eq. 13: 0.55 × the track part / its maximum + 0.45 × the artist part / its maximum."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        share = context.settings.cooccurrence.track_share
        self._both = [(TrackPart(context), share), (ArtistPart(context), 1 - share)]

    def parts(self, request: Request) -> list[tuple[Signal, float]]:
        return self._both
