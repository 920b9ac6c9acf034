"""Filling a short list: from the seeds' artists, their like, and what is popular."""

from scoring.heap import Scored, best_first, offer
from scoring.modes.related import SEEDS, add_related_artists, add_seed_tags, tagsets_near
from scoring.request.answer import append
from scoring.request.context import Context
from scoring.request.filters import allowed
from scoring.request.query import Query
from scoring.request.skips import disliked
from scoring.request.top import best_artists
from scoring.request.walks import begin_walk, visit
from scoring.sums import Sums, add, clear
from state.kernel import Array, Rows, int64, kernel, routine
from state.records import Ranked
from state.tables import AUTOPLAYED, CHOSEN, NONE, Tables

RELATED_ARTISTS = 50
NEAR_TAGSETS = 100
# "Now" is the newest sessions, a few of each listener, and the start of each.
NEWEST_SESSIONS = 300
SESSIONS_PER_OWNER = 3
LISTENS_PER_SESSION = 30

REASONS = (
    "by an artist you are playing",
    "tagged like what you are playing",
    "by an artist often played with this music",
    "popular now",
    "popular overall",
)
SEED_ARTISTS, LIKE_TAGS, LIKE_ARTISTS, POPULAR_NOW, POPULAR = range(len(REASONS))


@routine
def _take_in_turn(
    tables: Tables, query: Query, rankings: Rows[Ranked], sources: Array[Scored]
) -> None:
    """Take the best of each ranking, then the second best of each, and so on."""
    asked, depth, more = query.asked, 0, True
    while more:
        more = False
        for source in sources:
            if asked.found == asked.wanted:
                return
            if depth < len(rankings[source.item]):
                more, track = True, rankings[source.item][depth].item
                if allowed(tables, query, track) and not disliked(tables, query, track):
                    append(query, track, 0.0)
        depth += 1


@routine
def add_popular_now(tables: Tables, query: Query, tracks: Sums) -> None:
    """Add each track's plays in the newest sessions, discounting a listener's earlier ones."""
    begin_walk(query)
    taken = 0
    for day in range(tables.count.days - 1, -1, -1):
        postings = tables.day_sessions[day]
        for at in range(len(postings) - 1, -1, -1):
            visits = visit(query, postings[at].owner)
            if visits > SESSIONS_PER_OWNER:
                continue
            for listen in tables.listens[postings[at].session][:LISTENS_PER_SESSION]:
                if listen.first:
                    weight = AUTOPLAYED / CHOSEN if listen.autoplay else 1.0
                    add(tracks, listen.track, weight / visits**2)
            taken += 1
            if taken == NEWEST_SESSIONS:
                return


@routine
def _take_popular(tables: Tables, query: Query, now: Sums, everything: bool) -> None:
    best, size = query.best[: query.asked.wanted - query.asked.found], 0
    for place in range(tables.count.tracks if everything else now.state.size):
        track = place if everything else int64(now.items[place])
        about = tables.tracks[track]
        score = 1.0 * about.reach if everything else now.values[place] * about.reach**0.5
        if disliked(tables, query, track):
            score = -1 / (1 + score)
            if not everything:
                continue
        if (size < len(best) or score >= best[0].score) and allowed(tables, query, track):
            size = offer(best, size, score, about.tiebreak, track)
    for entry in best_first(best, size):
        append(query, entry.item, 0.0)


@kernel
def _pad(
    tables: Tables, query: Query, source: int, tracks: Sums, artists: Sums, seen: Sums, tags: Sums
) -> int:
    seeds = query.seeds[0]
    if source == LIKE_TAGS:
        add_seed_tags(tables, seeds, tags)
        _take_in_turn(tables, query, tables.tagset_tracks, tagsets_near(tables, tags, NEAR_TAGSETS))
    elif source == SEED_ARTISTS or source == LIKE_ARTISTS:
        if source == LIKE_ARTISTS:
            add_related_artists(tables, query, seeds, artists, seen)
        else:
            for at in range(max(0, len(seeds) - SEEDS), len(seeds)):
                if seeds[at].artist != NONE:
                    add(artists, seeds[at].artist, 1 / (len(seeds) - at))
        _take_in_turn(
            tables, query, tables.hits, best_artists(tables, artists, RELATED_ARTISTS, False)
        )
    else:
        if source == POPULAR_NOW:
            add_popular_now(tables, query, tracks)
        _take_popular(tables, query, tracks, source == POPULAR)
    clear(tracks)
    clear(artists)
    clear(tags)
    return query.asked.found


def pad(context: Context, found: int, wanted: int) -> list[str]:
    """Fill a closed answer, and return the reason for each track added."""
    sums = (
        context.sums("tracks"),
        context.sums("artists"),
        context.sums("artists", "seen"),
        context.sums("tags"),
    )
    reasons: list[str] = []
    for source, reason in enumerate(REASONS):
        if found < wanted:
            before, found = found, _pad(context.tables, context.query, source, *sums)
            reasons += [reason] * (found - before)
    return reasons
