"""What a radio draws from: the listener's favourites, artists near the seeds, and the model."""

import math

from scoring.heap import Scored, best_first, offer
from scoring.modes.pool import begin_pool, chance, enter, enter_boosted
from scoring.modes.radio.favorites import appeal, draw_favorites
from scoring.modes.radio.lately import Played
from scoring.modes.reasons import HEARD, MODEL, OF_TASTE, SEED_ALBUM, UNPLAYED
from scoring.modes.related import (
    Near,
    add_artist_tags,
    add_seed_tags,
    album_of_thin_seed,
    near_artists,
    seed_artists,
)
from scoring.modes.taste import taste_of, unplayed_by_favorites
from scoring.request.filters import allowed
from scoring.request.query import Query
from scoring.sums import Sums, add, clear, value_of
from state.hashing import mix
from state.kernel import Array, empty, kernel, prefetch_all, routine
from state.past.own import has_played
from state.tables import CHOSEN, NONE, Tables

# How many artists near the seeds, or near the taste, may have a turn.
NEAR_SEEDS, NEAR_TASTE = 120, 30
TASTE_ARTISTS = 30
# With no seeds, a draw of so many artists from the taste stands in for them.
DRAWN_ANCHORS = 4
MOST_HITS_PASSED = 100
_HITS_LOADED_AHEAD = 16
# The weights of the parts of a radio from the listener's taste, where the favourites have 1.
UNHEARD_SHARE = 0.15
MODEL_SHARE = 0.03
UNPLAYED_SHARE = 0.12
# Where seeds have neither an artist nor tags, the model has 1 and the favourites this.
FAVORITE_SHARE = 0.1
# Favourites have half their part when their scores sum to this: in all, and for one artist.
FEW_FAVORITES, FEW_OF_ARTIST = 50.0, 4.0
# The same for an artist's share of the model's scores.
FEW_PROPOSED = 0.02
# What a track with no artist can weigh, since nothing tells how it fits.
NAMELESS_SHARE = 0.05
# With fewer near artists, favourites by any others stand by as fillers.
FEW_ARTISTS = 10


@routine
def _depth_of_hits(tables: Tables, artist: int) -> int:
    """How many are heard about a third as widely as the best, or more. With one listener, all."""
    hits = tables.hits[artist]
    low, high = 0, len(hits)
    while low < high:
        middle = (low + high) // 2
        if 3 * hits[middle].rank >= hits[0].rank - CHOSEN:
            low = middle + 1
        else:
            high = middle
    return low


@routine
def _enter_hits(
    tables: Tables, query: Query, near: Near, count: int, luck: int, only_unheard: bool
) -> None:
    """Share an artist's weight among some of its hits, from a drawn place among the best."""
    hits, depth = tables.hits[near.artist], _depth_of_hits(tables, near.artist)
    start, room = int(depth * chance(luck, tables.artists[near.artist].tiebreak) ** 2), count
    for step in range(min(len(hits), count + MOST_HITS_PASSED)):
        track = hits[(start + step) % depth if step < depth else step].item
        if only_unheard and has_played(tables, query.asked.own, track):
            continue
        if allowed(tables, query, track):
            weight = near.weight / count * appeal(tables, query, track)
            enter(tables, query, track, weight, near.reason)
            room -= 1
            if not room:
                break


@routine
def _enter_near(
    tables: Tables, query: Query, near: Array[Near], n: int, luck: int, is_seeded: bool
) -> None:
    """Artists share their part by the cubes of their weights, which this leaves in `near`."""
    total, share = 1e-300, 1.0 if is_seeded else UNHEARD_SHARE
    for artist in near:
        total += artist.weight**3
        prefetch_all(tables.hits[artist.artist][:_HITS_LOADED_AHEAD])
    for artist in near:
        artist.weight = share * artist.weight**3 / total
        artist.reason += OF_TASTE * (not is_seeded)
        count = 1 + int(2 * n * max(artist.weight, 1 / len(near)))
        _enter_hits(tables, query, artist, count, luck, not is_seeded)


@routine
def _weigh_proposed(tables: Tables, query: Query, proposed: Array[Scored]) -> None:
    """Make each score its share of them all, times the track's appeal."""
    total = 1e-300
    for track in proposed:
        total += track.score
    for track in proposed:
        track.score *= appeal(tables, query, track.item) / total


@routine
def _enter_by_score(
    tables: Tables, query: Query, tracks: Array[Scored], share: float, few: float, reason: int
) -> None:
    """They have half of their share if their scores sum to `few`."""
    total = few + 1e-300
    for track in tracks:
        total += track.score
    for track in tracks:
        enter(tables, query, track.item, share * track.score / total, reason)


@routine
def _enter_fitting(
    tables: Tables,
    query: Query,
    tracks: Array[Scored],
    few: float,
    reason: int,
    fitting: Sums,
    totals: Sums,
) -> None:
    """An artist's tracks weigh up to as much as its hits: half, if their scores sum to `few`.

    Those by an artist that does not fit are fillers.
    """
    for track in tracks:
        if tables.tracks[track.item].artist != NONE:
            add(totals, tables.tracks[track.item].artist, track.score)
    for track in tracks:
        artist = tables.tracks[track.item].artist
        if artist != NONE and fitting.places[artist]:
            share = track.score / (few + value_of(totals, artist))
            enter(tables, query, track.item, share * value_of(fitting, artist), reason)
        elif artist == NONE:
            enter(
                tables, query, track.item, NAMELESS_SHARE * track.score / (1 + track.score), reason
            )
        else:
            enter(tables, query, track.item, track.score, reason).is_filler = True
    clear(totals)


@routine
def _enter_unplayed(tables: Tables, query: Query, unplayed: Array[Scored], fitting: Sums) -> None:
    total = 0.0
    for track in unplayed:
        total += track.score**2
    for track in unplayed:
        weight = UNPLAYED_SHARE * track.score**2 / max(1.0, total)
        if fitting.state.size:
            weight = min(weight, value_of(fitting, tables.tracks[track.item].artist))
        if weight:
            enter(tables, query, track.item, weight, UNPLAYED)


@routine
def _draw_anchors(taste: Array[Scored], luck: int) -> Array[Scored]:
    anchors, size = empty(DRAWN_ANCHORS, Scored), 0
    for artist in taste:
        draw = artist.score / -math.log(chance(luck, ~artist.tiebreak))
        size = offer(anchors, size, draw, artist.tiebreak, artist.item)
    for anchor in best_first(anchors, size):
        anchor.score = 1
    return anchors[:size]


@kernel
def fill_pool(
    tables: Tables,
    query: Query,
    played: Array[Played],
    n: int,
    luck: int,
    artists: Sums,
    spare: Sums,
    fitting: Sums,
    tracks: Sums,
    tags: Sums,
) -> tuple[int, bool]:
    """Returns the queue's luck, and whether seeds lead it.

    Each play changes the luck, so that many short queues have the mix of a long one.
    """
    if len(played) and played[-1].track >= 0:
        luck = mix(luck, tables.tracks[played[-1].track].tiebreak)
    proposed, is_seeded = begin_pool(query), False
    for seed in query.seeds[0]:
        is_seeded |= not query.asked.session_over and (seed.track >= 0 or seed.artist != NONE)
    taste = taste_of(tables, query, TASTE_ARTISTS, artists)
    if is_seeded:
        anchors = seed_artists(tables, query, artists)
        add_seed_tags(tables, query, tags)
    else:
        anchors = _draw_anchors(taste, luck)
        add_artist_tags(tables, anchors, tags)
    count = (NEAR_SEEDS if is_seeded else NEAR_TASTE) + n // 8
    near = near_artists(tables, anchors, tags, count, fitting, artists, spare)
    _enter_near(tables, query, near, n, luck, is_seeded)
    _weigh_proposed(tables, query, proposed)
    if is_seeded and len(near):
        for artist in near:
            add(fitting, artist.artist, artist.weight)
        favorites = draw_favorites(
            tables, query, luck, fitting if len(near) > FEW_ARTISTS else spare, tracks
        )
        _enter_fitting(tables, query, favorites, FEW_OF_ARTIST, HEARD, fitting, artists)
        _enter_fitting(tables, query, proposed, FEW_PROPOSED, MODEL, fitting, artists)
        for track in album_of_thin_seed(tables, query, n):
            enter(tables, query, track, appeal(tables, query, track), SEED_ALBUM)
    else:
        favorites = draw_favorites(tables, query, luck, fitting, tracks)
        _enter_by_score(
            tables, query, favorites, FAVORITE_SHARE if is_seeded else 1.0, FEW_FAVORITES, HEARD
        )
        _enter_by_score(tables, query, proposed, 1.0 if is_seeded else MODEL_SHARE, 0.0, MODEL)
    unplayed = unplayed_by_favorites(tables, query, taste, luck, artists)
    _enter_unplayed(tables, query, unplayed, fitting)
    enter_boosted(tables, query)
    clear(fitting)
    clear(tags)
    return luck, is_seeded
