"""`mode=next`: the model's ranking, kept near a seed that it knows nothing of, and filled up."""

import numpy as np

from scoring.model import Model
from scoring.modes.fallbacks import NEAR_SOURCES, pad
from scoring.modes.reasons import MODEL
from scoring.request.answer import close
from scoring.request.context import Context
from scoring.request.query import Query
from state.hashing import slot_of
from state.kernel import kernel, routine
from state.tables import NONE, Tables
from topics.requests import Request


@routine
def _are_seeds_unplayed(tables: Tables, query: Query) -> bool:
    """Whether `recent` has a declared track, and nothing by an artist that anyone has played."""
    own, is_declared = tables.own_artists[query.asked.own], False
    for seed in query.seeds[0]:
        if seed.artist != NONE:  # noqa: SIM102
            if tables.artists[seed.artist].sessions or (
                len(own) and slot_of(own, seed.artist).plays
            ):
                return False
        if seed.track >= 0:
            if tables.tracks[seed.track].reach:
                return False
            is_declared |= tables.tracks[seed.track].declared
    return is_declared and not query.asked.stored


@kernel
def _close(tables: Tables, query: Query) -> tuple[int, bool]:
    return close(tables, query), _are_seeds_unplayed(tables, query)


def _put_near_first(context: Context, found: int, n: int) -> list[int]:
    """The model's tracks by other artists can only be guesses, so they become padding."""
    query, artists = context.query, context.tables.tracks["artist"]
    tracks, scores = np.array(query.tracks[:found]), np.array(query.scores[:found])
    is_near = np.isin(artists[tracks], query.seeds[0]["artist"]) & (artists[tracks] != NONE)
    query.asked["found"] = kept = int(is_near.sum())
    query.tracks[:kept], query.scores[:kept] = tracks[is_near], scores[is_near]
    reasons = [MODEL] * kept + pad(context, kept, n, NEAR_SOURCES)
    guesses = tracks[~is_near][: n - len(reasons)]
    query.asked["found"] = found = len(reasons) + len(guesses)
    query.tracks[len(reasons) : found], query.scores[len(reasons) : found] = guesses, 0
    return reasons + [MODEL] * len(guesses)


def fill_list(context: Context, model: Model, request: Request, n: int) -> list[int]:
    """Leave the list in the query's answer, and return each track's reason."""
    context.open(request, n)
    model.propose(request)
    found, are_unplayed = _close(context.tables, context.query)
    reasons = [MODEL] * found
    # Where the request says how the list is made up, the model's order stands.
    is_free = (
        are_unplayed
        and request.candidates is None
        and not (request.boost or request.max_per_artist)
    )
    if is_free and request.recent and context.pads:
        reasons = _put_near_first(context, len(reasons), n)
    if len(reasons) < n:
        reasons += pad(context, len(reasons), n)
    return reasons
