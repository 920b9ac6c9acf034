"""Filling a radio's queue, with less and less held back until there is enough."""

from scoring.model import Model
from scoring.modes.fallbacks import LIKE_ARTISTS, REASONS, SEED_ARTISTS, pad
from scoring.modes.radio.arrangement import ARTIST_GAP, arrange
from scoring.modes.radio.lately import MOST_REMEMBERED, ban_what_was_played
from scoring.modes.radio.pool import widen_pool
from scoring.request.answer import close
from scoring.request.context import Context
from state.tables import NONE
from topics.requests import Request

HOUR = 3600
# No track repeats within the first unless the queue would be short, nor the second unless empty.
FRESH_SECONDS = 24 * HOUR
LEAST_FRESH_SECONDS = 6 * HOUR
POOL = 150


def _attempt(
    context: Context, model: Model, request: Request, n: int, seconds: int, most_played: int
) -> tuple[int, list[list[str]], int]:
    tables, query = context.tables, context.query
    artists, seen = context.sums("artists"), context.sums("artists", "seen")
    context.open(request, max(POOL, n))
    played = ban_what_was_played(tables, query, seconds, most_played)
    model.propose(request)
    found = close(query)
    reasons = model.reasons(query.tracks[:found].tolist()) if request.explain else [[]] * found
    weights = widen_pool(tables, query, n, artists, seen, context.sums("tags"))
    seeds = set(query.seeds[0]["artist"].tolist())
    for artist in tables.tracks["artist"][query.tracks[found : len(weights)]].tolist():
        reasons.append([REASONS[SEED_ARTISTS if artist in seeds else LIKE_ARTISTS]])
    queue, crowded = arrange(tables, query, weights, played, n, artists, seen)
    if (crowded or len(queue) < n) and context.settings.padding:
        reasons += _pad_pool(context, n)
        queue, _ = arrange(tables, query, weights, played, n, artists, seen)
    query.tracks[: len(queue)], query.scores[: len(queue)] = (
        query.tracks[queue],
        query.scores[queue],
    )
    return len(queue), [reasons[place] for place in queue.tolist()], len(played)


def _pad_pool(context: Context, n: int) -> list[list[str]]:
    """More from the fallbacks, and then more by artists that the pool lacks."""
    query = context.query
    reasons: list[str] = []
    for _ in range(ARTIST_GAP + 1):
        found = int(query.asked["found"])
        query.asked["wanted"] = wanted = found + (n // 2 + 20 if reasons else 2 * n)
        reasons += pad(context, found, wanted)
        artists = context.tables.tracks["artist"][query.tracks[: query.asked["found"]]]
        query.banned_artists[artists[artists != NONE]] = query.asked["number"]
        query.asked["bans_artists"] = True
    return [[reason] for reason in reasons]


def fill_queue(
    context: Context, model: Model, request: Request, n: int
) -> tuple[int, list[list[str]]]:
    """Leave a queue in the query's answer. Returns its length and each track's reasons."""
    everything = 2 * MOST_REMEMBERED
    found, reasons, played = _attempt(context, model, request, n, FRESH_SECONDS, everything)
    if found < n and played:
        found, reasons, played = _attempt(
            context, model, request, n, LEAST_FRESH_SECONDS, everything
        )
    # With everything heard, go round again from what was heard longest ago.
    while not found and played > 1:
        found, reasons, played = _attempt(
            context, model, request, n, LEAST_FRESH_SECONDS, played // 2
        )
    return found, reasons
