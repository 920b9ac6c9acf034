"""`mode=discover`: unheard songs, by turns from artists that the listener knows and new ones."""

import math

import numpy as np

from scoring.heap import Scored, best_first, offer
from scoring.model import Model
from scoring.modes.fallbacks import pad
from scoring.modes.pool import begin_pool, chance, enter, enter_boosted, luck_of_the_day
from scoring.modes.reasons import (
    LIBRARY,
    MODEL,
    OF_TASTE,
    OWN_ARTIST,
    POPULAR,
    SEED_ALBUM,
    UNPLAYED,
)
from scoring.modes.related import (
    add_artist_tags,
    add_seed_tags,
    album_of_thin_seed,
    near_artists,
    seed_artists,
)
from scoring.modes.taste import taste_of, unplayed_by_favorites
from scoring.request.answer import append, is_open_to, keep_varied, note_song
from scoring.request.context import Context
from scoring.request.query import Query
from scoring.request.top import best_artists
from scoring.sums import Sums, add, clear
from state.kernel import Array, empty, i4, kernel, prefetch, routine
from state.tables import CHOSEN, NONE, Tables
from topics.requests import Request

MAX_PER_ARTIST = 2
PROPOSALS = 100
TASTE_ARTISTS = 64
MOST_HITS_TRIED = 1000
# The weight of the model's best track, where the best of either half has 1.
IN_SESSION, AFTER_SESSION = 1.5, 0.3
# A second track weighs so much less, for a known artist and for a new one.
SECOND_KNOWN, SECOND_NEW = 0.7, 0.01
# An open session's artists together weigh this share of what the taste's do.
SESSION_SHARE = 0.5
PLACES_PER_UNPLAYED = 7


@routine
def _note_what_was_heard(tables: Tables, query: Query, known: Sums) -> None:
    """Rule out every version of the songs that they have started, and note the artists."""
    tallies, seeds = tables.own_tracks[query.asked.own], query.seeds[0]
    heard, count = empty(len(tallies) + len(seeds) + 1, i4), 0
    for tally in tallies:
        heard[count] = tally.key - 1
        count += tally.plays + tally.skips > 0
    for seed in seeds:
        heard[count] = seed.track
        count += seed.track >= 0 and not seed.stand_in
        if seed.artist != NONE:
            add(known, seed.artist, 1.0)
    keep_varied(query, count)
    for at in range(count):
        prefetch(tables.tracks, heard[min(at + 16, count - 1)])
        note_song(tables, query, heard[at])
        if tables.tracks[heard[at]].artist != NONE:
            add(known, tables.tracks[heard[at]].artist, 1.0)


@routine
def _enter_hits(
    tables: Tables, query: Query, artist: int, weight: float, reason: int, is_known: bool
) -> None:
    """The artist's most widely heard tracks that are left."""
    hits, room, song = tables.hits[artist], min(query.asked.max_per_artist, query.asked.wanted), 0
    for hit in hits[:MOST_HITS_TRIED]:
        if tables.tracks[hit.item].song != song and is_open_to(tables, query, hit.item):
            # Of a known artist, the best may be gone.
            standing = (CHOSEN + hit.rank) / math.sqrt(CHOSEN + hits[0].rank) if is_known else 1.0
            enter(tables, query, hit.item, weight * standing, reason)
            weight *= SECOND_KNOWN if is_known else SECOND_NEW
            room, song = room - 1, tables.tracks[hit.item].song
            if not room:
                break


@routine
def _scale_from(query: Query, first: int) -> None:
    """So that the heaviest of the pool's later entries weighs 1."""
    top = 1e-300
    for entry in query.pool[0][first:]:
        top = max(top, entry.weight)
    for entry in query.pool[0][first:]:
        entry.weight /= top


@routine
def _enter_strangers(tables: Tables, query: Query, count: int, luck: int, known: Sums) -> None:
    """New artists that nothing points to: the widely heard, and the day's draw of the rest."""
    best, size = empty(count, Scored), 0
    for artist in range(tables.count.artists):
        about = tables.artists[artist]
        score = about.listeners + chance(luck, about.tiebreak)
        if (size < count or score >= best[0].score) and not known.places[artist]:
            for hit in tables.hits[artist][:MOST_HITS_TRIED]:
                if is_open_to(tables, query, hit.item):
                    size = offer(best, size, score, about.tiebreak, hit.item)
                    break
    for place, track in enumerate(best_first(best, size)):
        reason = POPULAR if tables.tracks[track.item].reach else LIBRARY
        enter(tables, query, track.item, 1e-12 / (1 + place), reason)


@routine
def _enter_proposed(
    tables: Tables, query: Query, proposed: Array[Scored], only_near: bool, near: Sums
) -> None:
    """With `only_near`, just those by artists that the pool has already, or by none."""
    for entry in query.pool[0]:
        if entry.artist != NONE:
            add(near, entry.artist, 1.0)
    trust = AFTER_SESSION if query.asked.session_over else IN_SESSION
    for track in proposed:
        artist = tables.tracks[track.item].artist
        if not only_near or artist == NONE or near.places[artist]:
            weight = trust * math.sqrt(track.score / proposed[0].score)
            enter(tables, query, track.item, weight, MODEL)
    clear(near)


@routine
def _anchors_of_taste(
    tables: Tables, query: Query, taste: Array[Scored], seeds: Array[Scored], artists: Sums
) -> Array[Scored]:
    """The taste and an open session, flattened so that the lesser artists have a say."""
    of_taste = of_seeds = 0.0
    for artist in taste:
        add(artists, artist.item, math.sqrt(artist.score))
        of_taste += math.sqrt(artist.score)
    for artist in seeds:
        of_seeds += artist.score
    for artist in seeds[: 0 if query.asked.session_over else len(seeds)]:
        add(artists, artist.item, SESSION_SHARE * max(1.0, of_taste) * artist.score / of_seeds)
    anchors = best_artists(tables, artists, TASTE_ARTISTS, False)
    clear(artists)
    return anchors


@routine
def _take_by_turns(tables: Tables, query: Query, known: Sums) -> np.ndarray:
    """The heaviest by a known artist, then by a new one, and so on. Returns their reasons."""
    asked, pool = query.asked, query.pool[0]
    old, new, olds, news = empty(len(pool), Scored), empty(len(pool), Scored), 0, 0
    for place, entry in enumerate(pool):
        if entry.artist == NONE or known.places[entry.artist]:
            olds = offer(old, olds, entry.weight, -place, place)
        else:
            news = offer(new, news, entry.weight, -place, place)
    old, new = best_first(old, olds), best_first(new, news)
    reasons = np.empty(asked.wanted, np.int64)
    while asked.found < asked.wanted and len(old) + len(new):
        if len(old) and (asked.found % 2 == 0 or not len(new)):
            entry, old = pool[old[0].item], old[1:]
        else:
            entry, new = pool[new[0].item], new[1:]
        if is_open_to(tables, query, entry.track):
            reasons[asked.found] = entry.reason
            append(tables, query, entry.track, 1 / (1 + asked.found))
    return reasons[: asked.found]


@kernel
def _discover(
    tables: Tables,
    query: Query,
    n: int,
    luck: int,
    artists: Sums,
    spare: Sums,
    known: Sums,
    tags: Sums,
) -> np.ndarray:
    asked, proposed = query.asked, begin_pool(query)
    asked.wanted, asked.max_per_artist = n, asked.max_per_artist or MAX_PER_ARTIST
    anchors, count = seed_artists(tables, query, artists), n + 20
    is_seeded = not asked.stored and len(anchors) > 0
    taste = taste_of(tables, query, 0 if is_seeded else max(n, TASTE_ARTISTS), artists)
    if is_seeded:
        add_seed_tags(tables, query, tags)
        near = near_artists(tables, anchors, tags, count, known, artists, spare)
        _note_what_was_heard(tables, query, known)
        for it in near:
            if known.places[it.artist]:
                _enter_hits(tables, query, it.artist, it.weight, it.reason, True)
    else:
        anchors = _anchors_of_taste(tables, query, taste, anchors, artists)
        add_artist_tags(tables, anchors, tags)
        _note_what_was_heard(tables, query, known)
        for artist in taste:
            _enter_hits(tables, query, artist.item, artist.score, OWN_ARTIST, True)
    _scale_from(query, 0)
    first = len(query.pool[0])
    for it in near_artists(tables, anchors, tags, count, known, artists, spare):
        _enter_hits(
            tables, query, it.artist, it.weight, it.reason + OF_TASTE * (not is_seeded), False
        )
    _scale_from(query, first)
    if len(taste):
        if len(query.pool[0]) - first < n and not asked.only_candidates:
            _enter_strangers(tables, query, n, luck, known)
        unplayed = unplayed_by_favorites(tables, query, taste, luck, artists)
        for track in unplayed[: 1 + n // PLACES_PER_UNPLAYED]:
            enter(tables, query, track.item, 1 + track.score, UNPLAYED)
    for mate in album_of_thin_seed(tables, query, MAX_PER_ARTIST if is_seeded else 0):
        enter(tables, query, mate, 2 * IN_SESSION, SEED_ALBUM)
    is_narrow = asked.only_candidates or asked.wants_tags
    _enter_proposed(tables, query, proposed, is_seeded and not is_narrow, artists)
    enter_boosted(tables, query)
    reasons = _take_by_turns(tables, query, known)
    clear(known)
    clear(tags)
    return reasons


def fill_discoveries(context: Context, model: Model, request: Request, n: int) -> list[int]:
    """Leave the list in the query's answer, and return each track's reason."""
    context.open(request, max(PROPOSALS, n))
    model.propose(request)
    sums = [context.sums("artists", purpose) for purpose in ("", "spare", "known")]
    sums.append(context.sums("tags"))
    luck, query = luck_of_the_day(context), context.query
    reasons = _discover(context.tables, query, n, luck, *sums).tolist()
    return reasons + pad(context, len(reasons), n)
