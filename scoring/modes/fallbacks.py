"""Filling a short list: from the seeds' album and artists, their like, loves, and the popular."""

from scoring.heap import Scored, best_first, offer
from scoring.modes.reasons import (
    BOOSTED,
    LIBRARY,
    LOVED,
    LOVED_ARTIST,
    PLAYED_WITH,
    POPULAR,
    POPULAR_NOW,
    SEED_ALBUM,
    SEED_ARTIST,
    TAGGED_LIKE,
)
from scoring.modes.related import (
    add_related_artists,
    add_seed_tags,
    album_of_thin_seed,
    seed_artists,
    tagsets_near,
)
from scoring.request.answer import append, is_open_to
from scoring.request.context import Context
from scoring.request.query import Query
from scoring.request.rules import boost_of
from scoring.request.skips import disliked
from scoring.request.top import best_artists
from scoring.request.verdicts import loved_artists, loved_tracks
from scoring.request.walks import begin_walk, visit
from scoring.sums import Sums, add, clear
from state.kernel import Array, Rows, int64, kernel, routine
from state.records import Ranked
from state.tables import AUTOPLAYED, CHOSEN, Tables

RELATED_ARTISTS = 50
NEAR_TAGSETS = 100
LOVES = 5
# "Now" is the newest sessions, a few of each listener, and the start of each.
NEWEST_SESSIONS = 300
SESSIONS_PER_OWNER = 3
LISTENS_PER_SESSION = 30

NEAR_SOURCES = SEED_ALBUM, SEED_ARTIST, TAGGED_LIKE, PLAYED_WITH
SOURCES = BOOSTED, *NEAR_SOURCES, LOVED, LOVED_ARTIST, POPULAR_NOW, POPULAR


@routine
def _take(tables: Tables, query: Query, track: int) -> None:
    has_room = query.asked.found < query.asked.wanted
    if has_room and is_open_to(tables, query, track) and not disliked(tables, query, track):
        append(tables, query, track, 0.0)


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
                more = True
                _take(tables, query, rankings[source.item][depth].item)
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
def _take_popular(tables: Tables, query: Query, some: Sums, everything: bool, last: bool) -> bool:
    """Returns whether some of the best had to give way to others, so that there may be more.

    Only as the `last` resort does it take what the listener dislikes.
    """
    best, size = query.best[: query.asked.wanted - query.asked.found], 0
    for place in range(tables.count.tracks if everything else some.state.size):
        track = place if everything else int64(some.items[place])
        about = tables.tracks[track]
        score = 1.0 * about.reach if everything else some.values[place] * about.reach**0.5
        score *= boost_of(tables, query, track)
        if disliked(tables, query, track):
            score = -1 / (1 + score)
            if not last:
                continue
        if (size < len(best) or score >= best[0].score) and is_open_to(tables, query, track):
            size = offer(best, size, score, about.tiebreak, track)
    expected = query.asked.found + size
    for entry in best_first(best, size):
        if is_open_to(tables, query, entry.item):
            append(tables, query, entry.item, 0.0)
    return query.asked.found < expected


@kernel
def _pad(
    tables: Tables, query: Query, source: int, tracks: Sums, artists: Sums, spare: Sums, tags: Sums
) -> int:
    if source == SEED_ALBUM:
        for track in album_of_thin_seed(tables, query, query.asked.wanted - query.asked.found):
            _take(tables, query, track)
    elif source == LOVED:
        for track in loved_tracks(tables, query, LOVES):
            _take(tables, query, track)
    elif source == LOVED_ARTIST:
        for artist in loved_artists(tables, query, LOVES):
            for hit in tables.hits[artist][:2]:
                _take(tables, query, hit.item)
    elif source == TAGGED_LIKE:
        add_seed_tags(tables, query, tags)
        _take_in_turn(tables, query, tables.tagset_tracks, tagsets_near(tables, tags, NEAR_TAGSETS))
    elif source == SEED_ARTIST or source == PLAYED_WITH:
        near = seed_artists(tables, query, artists)
        if source == PLAYED_WITH:
            add_related_artists(tables, near, spare, artists, spare)
            near = best_artists(tables, artists, RELATED_ARTISTS, False)
        _take_in_turn(tables, query, tables.hits, near)
    else:
        everything = source == POPULAR and not query.asked.only_candidates
        if source == POPULAR_NOW:
            add_popular_now(tables, query, tracks)
        elif not everything:
            for track in query.put_forward[0]:
                if source == POPULAR or boost_of(tables, query, track) > 1:
                    add(tracks, track, 1.0)
        while _take_popular(tables, query, tracks, everything, source == POPULAR):
            pass
    clear(tracks)
    clear(artists)
    clear(tags)
    return query.asked.found


def pad(context: Context, found: int, wanted: int, sources: tuple[int, ...] = SOURCES) -> list[int]:
    """Fill a closed answer, if the settings allow. Returns the reason for each track added."""
    if found == wanted or not context.pads:
        return []
    tables, query = context.tables, context.query
    sums = (
        context.sums("tracks"),
        context.sums("artists"),
        context.sums("artists", "spare"),
        context.sums("tags"),
    )
    reasons: list[int] = []
    for source in sources:
        if found < wanted:
            before, found = found, _pad(tables, query, source, *sums)
            if source == POPULAR:
                reach = tables.tracks["reach"][query.tracks[before:found]].tolist()
                reasons += [POPULAR if it else LIBRARY for it in reach]
            else:
                reasons += [source] * (found - before)
    return reasons
