"""Session kNN."""

import math

from scoring.heap import Scored, bracket, offer
from scoring.request.context import Context
from scoring.request.query import Query
from scoring.signals.fast_sums import count_at, settle
from scoring.signals.shared import (
    earlier_sessions,
    seed_tracks,
    take_items,
    unknown_seeds,
)
from scoring.signals.signal import Signal
from scoring.sums import Sums, add, clear
from state.kernel import Array, empty, int64, kernel, prefetch, prefetch_all, prefetch_head, routine
from state.tables import Tables
from topics.requests import Request

_SESSIONS_AHEAD = 3


@routine
def _add_similarities(
    tables: Tables, tracks: Array[int], size: int, depth: int, sessions: Sums
) -> None:
    """shared / sqrt(size × size), over each track's newest sessions."""
    for track in tracks:
        prefetch_head(tables.index, track)
    for track in tracks:
        prefetch_all(tables.index[track][-depth:])
    found, shared, items, about = 0, sessions.places, sessions.items, tables.sessions
    for track in tracks:
        for posting in tables.index[track][-depth:]:
            prefetch(about, posting.session)
            found = count_at(shared, items, found, posting.session, 1)
    settle(sessions, shared, found, 1.0)
    values = sessions.values
    for place in range(found):
        values[place] /= math.sqrt(size * about[items[place]].distinct)


@routine
def _silence(sessions: Sums, session: int) -> None:
    if session >= 0 and sessions.places[session]:
        sessions.values[sessions.places[session] - 1] = 0.0


@routine
def _take_nearest(tables: Tables, k: int, sessions: Sums, nearest: Array[Scored]) -> int:
    """Empty the sums, and keep the k most similar sessions. Of equals, the newer."""
    similarity, items = sessions.values[: sessions.state.size], sessions.items
    low, high = bracket(similarity, k)
    sure = close = 0
    for place in range(len(similarity)):
        nearest[sure].score, nearest[sure].item = similarity[place], items[place]
        sure += similarity[place] > high
    for place in range(len(similarity) if high > 0 else 0):
        if (low <= similarity[place]) & (similarity[place] <= high) & (similarity[place] > 0):
            about = tables.sessions[items[place]]
            newer = int64(about.start) << 31 | about.tiebreak >> 32
            close = offer(nearest[sure:k], close, similarity[place], newer, items[place])
    clear(sessions)
    return sure + close


@routine
def _count_votes(tables: Tables, nearest: Array[Scored], tracks: Sums) -> None:
    """Votes are whole numbers, as large as 32 bits allow."""
    total = 0.0
    for neighbour in nearest:
        prefetch_head(tables.listens, neighbour.item)
        total += neighbour.score
    size, votes, items, unit = 0, tracks.places, tracks.items, total / 2**29
    for at, neighbour in enumerate(nearest):
        prefetch_all(tables.listens[nearest[min(at + _SESSIONS_AHEAD, len(nearest) - 1)].item])
        vote = max(1, int(neighbour.score / unit + 0.5))
        for listen in tables.listens[neighbour.item]:
            size = count_at(votes, items, size, listen.track, vote * listen.first)
    settle(tracks, votes, size, unit)


@kernel
def _add_knn(
    tables: Tables,
    query: Query,
    earlier: int,
    k: int,
    plays: int,
    depth: int,
    sessions: Sums,
    tracks: Sums,
) -> None:
    """The votes of the neighbours of `h` or, given a number of `earlier` sessions, of theirs."""
    history = earlier_sessions(tables, query, earlier)
    turns = len(history) if earlier else 1
    nearest, size = empty(turns * min(k, tables.count.sessions) + 1, Scored), 0
    for turn in range(turns):
        if earlier:
            for listen in tables.listens[history[turn]][-plays:]:
                add(tracks, listen.track, 1.0)
            known, unknown = take_items(tracks), 0
        else:
            known, unknown = seed_tracks(query, plays, tracks), unknown_seeds(query, plays)
        _add_similarities(tables, known, len(known) + unknown, depth, sessions)
        _silence(sessions, query.asked.session)
        if earlier:
            _silence(sessions, history[turn])
        size += _take_nearest(tables, k, sessions, nearest[size:])
    _count_votes(tables, nearest[:size], tracks)


class Knn(Signal):
    """Kamehkhosh, eq. 2: the sum of sim(h, s) over those of the k nearest sessions s that hold t.

    sim is the binary cosine, shared / sqrt(size × size).
    """

    reason = "played in sessions like this one"

    def __init__(self, context: Context, earlier: int = 0) -> None:
        super().__init__(context)
        bounds, k = self.bounds, self.settings.knn.neighbours
        limits = earlier, k, bounds.session_plays, bounds.sessions_per_track
        self._arguments = self.tables, self.query, *limits, context.sums("sessions")

    def score(self, request: Request, tracks: Sums) -> None:
        _add_knn(*self._arguments, tracks)
