"""Session kNN: Kamehkhosh, Jannach and Lerche (2016), eq. 2."""

import math

import numpy as np

from scoring.heap import ENTRY, bracket, offer
from scoring.model import Model
from scoring.query import Query, propose_sums
from scoring.sums import Sums, add, clear
from state.kernel import kernel, routine
from state.machine import int64, prefetch
from state.tables import Tables
from topics.requests import Request


@routine
def _similar_sessions(tables: Tables, query: Query, depth: int, sessions: Sums) -> None:
    """Binary cosine with `h`: shared / sqrt(size × size), over each track's newest sessions."""
    seeds, size = query.seeds[0], 0
    for at, seed in enumerate(seeds):
        repeated = False
        for earlier in seeds[:at]:
            repeated |= earlier.track == seed.track
        size += not repeated
        if not repeated and seed.track >= 0:
            for posting in tables.index[seed.track][-depth:]:
                if posting.session != query.asked.session:
                    add(sessions, posting.session, 1.0)
    for place in range(sessions.state.size):
        sessions.values[place] /= math.sqrt(size * tables.sessions[sessions.items[place]].distinct)


@kernel
def add_knn(tables: Tables, query: Query, k: int, depth: int, sessions: Sums, tracks: Sums) -> None:
    """For each track, the sum of the similarities of the k nearest sessions that hold it."""
    _similar_sessions(tables, query, depth, sessions)
    similarity = sessions.values[: sessions.state.size]
    low, high = bracket(similarity, k)
    nearest, sure = np.empty(min(k, len(similarity)), ENTRY), 0
    for place in range(len(similarity)):
        if similarity[place] > high:
            nearest[sure].score, nearest[sure].item = similarity[place], sessions.items[place]
            sure += 1
    close = 0
    for place in range(len(similarity)):
        if low <= similarity[place] <= high:
            about = tables.sessions[sessions.items[place]]
            newer = int64(about.start) << 31 | about.tiebreak >> 32
            close = offer(nearest[sure:], close, similarity[place], newer, sessions.items[place])
    clear(sessions)
    for neighbour in nearest:
        prefetch(tables.listens[neighbour.item], 0)
    for neighbour in nearest:
        for listen in tables.listens[neighbour.item]:
            if listen.first:
                add(tracks, listen.track, neighbour.score)


class Knn(Model):
    def propose(self, request: Request) -> None:
        context, settings = self.context, self.context.settings.knn
        tables, query, tracks = context.tables, context.query, context.sums("tracks")
        depth = settings.sessions_per_track
        add_knn(tables, query, settings.neighbours, depth, context.sums("sessions"), tracks)
        propose_sums(tables, query, tracks)

    def reasons(self, tracks: list[int]) -> list[list[str]]:
        return [["played in sessions like this one"] for _ in tracks]
