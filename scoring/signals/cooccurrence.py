"""Ueda's model, and its two parts."""

import math

from scoring.context import Context
from scoring.query import Query
from scoring.signals.blend import Blend
from scoring.signals.greatest_hits import Sagh
from scoring.signals.shared import add_partners, exactly, seed_tracks
from scoring.signals.signal import Signal
from scoring.sums import Sums
from state.kernel import kernel
from state.machine import prefetch
from state.tables import Tables
from topics.requests import Request


@kernel
def _add_cooccurring(tables: Tables, query: Query, plays: int, tracks: Sums) -> None:
    seeds = seed_tracks(query, plays, tracks)
    for seed in seeds:
        prefetch(tables.track_pairs[seed], 0)
    for seed in seeds:
        total = 0
        for pair in tables.track_pairs[seed]:
            total += pair.count
        if total:
            rarity = math.log(tables.totals.most_track_sessions / tables.tracks[seed].sessions + 1)
            add_partners(tables.track_pairs, seed, exactly(rarity / total, 38), tracks)


class TrackPart(Signal):
    """Ueda, eq. 9 and 10: Σ over a in `h` of cooc(a, t) / total_cooc(a) × rarity(a).

    cooc counts the sessions that hold both, and rarity(a) = log(max_count / count(a) + 1).
    """

    reason = "often played with the tracks you are playing"

    def score(self, request: Request, tracks: Sums) -> None:
        _add_cooccurring(self.tables, self.query, self.bounds.session_plays, tracks)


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
