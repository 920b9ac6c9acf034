"""Session kNN."""

import math

import numpy as np

from scoring.context import Context
from scoring.heap import ENTRY, bracket, offer
from scoring.query import Query
from scoring.signals.shared import (
    AHEAD,
    add_at,
    earlier_sessions,
    seed_tracks,
    take_items,
    unknown_seeds,
)
from scoring.signals.signal import Signal
from scoring.sums import Sums, add, clear
from state.kernel import kernel, routine
from state.machine import int64, prefetch
from state.rows import Array
from state.tables import Tables
from topics.requests import Request


@routine
def _add_similarities(tables: Tables, tracks: Array, size: int, depth: int, sessions: Sums) -> None:
    """shared / sqrt(size × size), over each track's newest sessions."""
    for track in tracks:
        prefetch(tables.index.heads, track)
    for track in tracks:
        prefetch(tables.index[track], max(0, len(tables.index[track]) - depth))
    found = 0
    for track in tracks:
        for posting in tables.index[track][-depth:]:
            prefetch(tables.sessions, posting.session)
            found = add_at(sessions, found, posting.session, 1.0)
    sessions.state.size = found
    values, items, about = sessions.values, sessions.items, tables.sessions
    for place in range(found):
        values[place] /= math.sqrt(size * about[items[place]].distinct)


@routine
def _take_nearest(tables: Tables, k: int, sessions: Sums) -> Array:
    """Empty the sums, and return the k most similar sessions. Of equals, the newer."""
    similarity, items = sessions.values[: sessions.state.size], sessions.items
    low, high = bracket(similarity, k)
    nearest, sure = np.empty(min(k, len(similarity)) + 1, ENTRY), 0
    for place in range(len(similarity)):
        nearest[sure].score, nearest[sure].item = similarity[place], items[place]
        sure += similarity[place] > high
    close = 0
    for place in range(len(similarity) if high > 0 else 0):
        if (low <= similarity[place]) & (similarity[place] <= high):
            about = tables.sessions[items[place]]
            newer = int64(about.start) << 31 | about.tiebreak >> 32
            close = offer(nearest[sure:-1], close, similarity[place], newer, items[place])
    clear(sessions)
    return nearest[: sure + close]


@routine
def _add_votes(tables: Tables, nearest: Array, tracks: Sums) -> None:
    for neighbour in nearest:
        prefetch(tables.listens.heads, neighbour.item)
    size = tracks.state.size
    for at in range(len(nearest)):
        coming = tables.listens[nearest[min(at + AHEAD, len(nearest) - 1)].item]
        for line in range(4):
            prefetch(coming, 6 * line)
        similarity = nearest[at].score
        for listen in tables.listens[nearest[at].item]:
            size = add_at(tracks, size, listen.track, similarity * listen.first)
    tracks.state.size = size


@routine
def _silence(sessions: Sums, session: int) -> None:
    if session >= 0 and sessions.places[session]:
        sessions.values[sessions.places[session] - 1] = 0.0


@kernel
def add_knn(
    tables: Tables,
    query: Query,
    earlier: int,
    k: int,
    plays: int,
    depth: int,
    sessions: Sums,
    seen: Sums,
    tracks: Sums,
) -> None:
    """The votes of the neighbours of `h` or, given a number of `earlier` sessions, of theirs."""
    history = earlier_sessions(tables, query, earlier)
    for turn in range(len(history) if earlier else 1):
        if earlier:
            for listen in tables.listens[history[turn]][-plays:]:
                add(seen, listen.track, 1.0)
            known, unknown = take_items(seen), 0
        else:
            known, unknown = seed_tracks(query, plays, seen), unknown_seeds(query, plays)
        _add_similarities(tables, known, len(known) + unknown, depth, sessions)
        _silence(sessions, query.asked.session)
        if earlier:
            _silence(sessions, history[turn])
        _add_votes(tables, _take_nearest(tables, k, sessions), tracks)


class Knn(Signal):
    """Kamehkhosh, eq. 2: the sum of sim(h, s) over those of the k nearest sessions s that hold t.

    sim is the binary cosine, shared / sqrt(size × size).
    """

    reason = "played in sessions like this one"

    def __init__(self, context: Context, earlier: int = 0) -> None:
        super().__init__(context)
        bounds, k = self.bounds, self.settings.knn.neighbours
        limits = earlier, k, bounds.session_plays, bounds.sessions_per_track
        space = context.sums("sessions"), context.sums("tracks", "seen")
        self._arguments = self.tables, self.query, *limits, *space

    def score(self, request: Request, tracks: Sums) -> None:
        add_knn(*self._arguments, tracks)
