"""Filling a radio's queue, with less and less held back until there is enough."""

import numpy as np

from scoring.model import Model
from scoring.modes.fallbacks import pad
from scoring.modes.pool import enter, luck_of_the_day
from scoring.modes.radio.arrangement import ARTIST_GAP, arrange
from scoring.modes.radio.favorites import appeal
from scoring.modes.radio.lately import MOST_REMEMBERED, ban_what_was_played
from scoring.modes.radio.station import fill_pool
from scoring.request.context import Context
from scoring.request.query import Query
from state.kernel import kernel
from state.tables import NONE, Tables
from topics.requests import Request

HOUR = 3600
# No track repeats within the first unless the queue would be short, nor the second unless empty.
FRESH_SECONDS = 24 * HOUR
LEAST_FRESH_SECONDS = 6 * HOUR
PROPOSALS = 50
# The fallbacks come after any other filler.
_PADDING_WEIGHT = 1e-6


def _attempt(
    context: Context,
    model: Model,
    request: Request,
    n: int,
    seconds: int,
    most_played: int,
    shuns: bool,
) -> tuple[list[int], int]:
    """Returns the queue's reasons, and how many plays it kept clear of."""
    tables, query = context.tables, context.query
    context.open(request, PROPOSALS + n)
    played = ban_what_was_played(tables, query, seconds, most_played)
    model.propose(request)
    sums = [context.sums("artists", purpose) for purpose in ("", "spare", "known")]
    sums += [context.sums("tracks"), context.sums("tags")]
    luck, is_seeded = fill_pool(tables, query, played, n, luck_of_the_day(context), *sums)
    reasons, is_crowded = arrange(tables, query, played, n, luck, is_seeded, shuns)
    if (is_crowded or len(reasons) < n) and context.pads:
        _pad_pool(context, n)
        reasons, _ = arrange(tables, query, played, n, luck, is_seeded, shuns)
    return reasons.tolist(), len(played)


@kernel
def _enter_padding(tables: Tables, query: Query, reasons: np.ndarray) -> None:
    for place, reason in enumerate(reasons):
        track = query.tracks[place]
        weight = _PADDING_WEIGHT * appeal(tables, query, track) / (1 + place) ** 2
        enter(tables, query, track, weight, reason).is_filler = True


def _pad_pool(context: Context, n: int) -> None:
    """More from the fallbacks, and then more by artists that those lack."""
    query = context.query
    query.banned[query.pool[0]["track"]] = query.asked["number"]
    reasons: list[int] = []
    for _ in range(ARTIST_GAP + 1):
        query.asked["wanted"] = wanted = len(reasons) + (n // 2 + 20 if reasons else 2 * n)
        reasons += pad(context, len(reasons), wanted)
        if len(reasons) < wanted:
            break
        artists = context.tables.tracks["artist"][query.tracks[: len(reasons)]]
        query.banned_artists[artists[artists != NONE]] = query.asked["number"]
        query.asked["bans_artists"] = True
    _enter_padding(context.tables, query, np.array(reasons, np.int64))


def fill_queue(context: Context, model: Model, request: Request, n: int) -> list[int]:
    """Leave a queue in the query's answer, and return each track's reason."""
    asking, everything = (context, model, request, n), 2 * MOST_REMEMBERED
    reasons, played = _attempt(*asking, FRESH_SECONDS, everything, True)
    if len(reasons) < n and played:
        reasons, played = _attempt(*asking, LEAST_FRESH_SECONDS, everything, False)
    # With everything heard, go round again from what was heard longest ago.
    while not reasons and played > 1:
        reasons, played = _attempt(*asking, LEAST_FRESH_SECONDS, played // 2, False)
    return reasons
