"""Which artists, and which tagged tracks, are near some anchors: seed artists, or a taste."""

import math

from scoring.heap import Scored, best_first, offer
from scoring.modes.reasons import PLAYED_WITH, SEED_ARTIST, TAGGED_LIKE
from scoring.request.answer import is_open_to
from scoring.request.query import Query
from scoring.request.top import best_artists, leading_tags
from scoring.signals.fast_sums import sum_pairs
from scoring.sums import Sums, add, clear, value_of
from state.kernel import Array, Record, empty, f8, i4, prefetch, routine
from state.tables import NONE, Tables

SEEDS = 10
LEADING_TAGS = 5
TAGSETS_PER_TAG = 60
HEAVIEST_TAGS = 16
MOST_ALBUM_SEARCH = 5000
# An anchor's pairs count half when it is in so few sessions.
THIN_SESSIONS = 5
# How much of the company that chance would give is taken off, and the least share that is left.
CHANCE_SHARE, LEAST_COMPANY = 0.65, 0.05
# An artist in more sessions than this for each of its listeners is discounted, as a bot's would be.
SESSIONS_PER_LISTENER = 25
# The most that pairs, and that tags, give an artist, where the leading anchor has 1.
PAIR_WEIGHT, TAG_WEIGHT = 0.5, 0.6
# How well an artist with no tags is taken to fit tagged anchors.
UNTAGGED_LIKENESS = 0.25


class Near(Record):
    weight: f8
    artist: i4
    reason: i4


@routine
def seed_artists(tables: Tables, query: Query, artists: Sums) -> Array[Scored]:
    """Those of the last seeds, best first, with later seeds weighing more."""
    seeds = query.seeds[0][-SEEDS:]
    for at, seed in enumerate(seeds):
        if seed.artist != NONE:
            add(artists, seed.artist, (len(seeds) - at) ** -0.25)
    best = best_artists(tables, artists, SEEDS, False)
    clear(artists)
    return best


@routine
def album_of_thin_seed(tables: Tables, query: Query, count: int) -> Array[int]:
    """Up to `count` tracks of the last seed's album, if it has too few plays to lead a model."""
    seeds, tracks, size = query.seeds[0], empty(count, i4), 0
    if len(seeds) and seeds[-1].track >= 0 and seeds[-1].artist != NONE and not seeds[-1].stand_in:
        album = tables.track_albums[seeds[-1].track].album
        if album and tables.tracks[seeds[-1].track].sessions < THIN_SESSIONS:
            for hit in tables.hits[seeds[-1].artist][:MOST_ALBUM_SEARCH]:
                if size < count and tables.track_albums[hit.item].album == album:
                    tracks[size] = hit.item
                    size += is_open_to(tables, query, hit.item)
    return tracks[:size]


@routine
def tagset_of_seed(tables: Tables, track: int, artist: int) -> int:
    if track >= 0:
        return tables.track_tagset[track]
    return NONE if artist == NONE else tables.artist_tagset[artist]


@routine
def _tagset_of_artist(tables: Tables, artist: int) -> int:
    """Its own, or else that of its greatest hit."""
    tagset, hits = tables.artist_tagset[artist], tables.hits[artist]
    return tables.track_tagset[hits[0].item] if tagset == NONE and len(hits) else tagset


@routine
def tag_rarity(tables: Tables, tag: int) -> float:
    return math.log(1 + tables.totals.tagsets / max(1, len(tables.tag_tagsets[tag])))


@routine
def _add_tagset(tables: Tables, tagset: int, weight: float, tags: Sums) -> None:
    if tagset != NONE:
        for tagged in tables.tagset_tags[tagset][:HEAVIEST_TAGS]:
            add(tags, tagged.tag, weight * tagged.weight)


@routine
def _weigh_by_rarity(tables: Tables, tags: Sums) -> None:
    """And scale them to length 1."""
    squares = 0.0
    for place in range(tags.state.size):
        tags.values[place] *= tag_rarity(tables, tags.items[place])
        squares += tags.values[place] ** 2
    for place in range(tags.state.size):
        tags.values[place] /= math.sqrt(max(squares, 1e-30))


@routine
def add_seed_tags(tables: Tables, query: Query, tags: Sums) -> None:
    for seed in query.seeds[0][-SEEDS:]:
        _add_tagset(tables, tagset_of_seed(tables, seed.track, seed.artist), 1.0, tags)
    _weigh_by_rarity(tables, tags)


@routine
def add_artist_tags(tables: Tables, artists: Array[Scored], tags: Sums) -> None:
    for artist in artists:
        _add_tagset(tables, _tagset_of_artist(tables, artist.item), artist.score, tags)
    _weigh_by_rarity(tables, tags)


@routine
def _tag_likeness(tables: Tables, tags: Sums, tagset: int) -> float:
    """From 0 to 1: how well a tagset fits the tags."""
    likeness = 0.0
    for tagged in tables.tagset_tags[tagset][:HEAVIEST_TAGS]:
        likeness += tagged.weight * value_of(tags, tagged.tag)
    return likeness


@routine
def tagsets_near(tables: Tables, tags: Sums, count: int) -> Array[Scored]:
    """The tagsets that best fit the tags, among the leaders of the leading ones."""
    best, found = empty(count, Scored), 0
    for tag in leading_tags(tags, LEADING_TAGS):
        leaders = tables.tag_tagsets[tag.item][:TAGSETS_PER_TAG]
        for ranked in leaders:
            prefetch(tables.tagset_tags[ranked.item], 0)
        for ranked in leaders:
            if len(tables.tagset_tracks[ranked.item]):
                likeness = _tag_likeness(tables, tags, ranked.item)
                found = offer(best, found, likeness, ranked.tiebreak, ranked.item)
    return best_first(best, found)


@routine
def add_related_artists(
    tables: Tables, anchors: Array[Scored], left_out: Sums, artists: Sums, spare: Sums
) -> None:
    """For each artist b, its company × √listeners / ∜sessions.

    Its company is Σ over anchors a of weight × pairs(a, b) / sessions(a), less part of what b would
    get if the whole sum were shared out by sessions. Else the famous would be near to everything.
    """
    items, weights = empty(len(anchors), i4), empty(len(anchors), f8)
    for at, anchor in enumerate(anchors):
        sessions = tables.artists[anchor.item].sessions + THIN_SESSIONS
        items[at], weights[at] = anchor.item, anchor.score / anchors[0].score / sessions
    sum_pairs(tables.artist_pairs, items, weights, spare, artists)
    for artist in left_out.items[: left_out.state.size]:
        if artists.places[artist]:
            artists.values[artists.places[artist] - 1] = 0
    # These are whole numbers of one unit, so their total is the same in any order.
    values, total, sessions = artists.values[: artists.state.size], 0.0, 0
    for place in range(len(values)):
        total += values[place]
        sessions += (values[place] > 0) * tables.artists[artists.items[place]].sessions
    by_chance = CHANCE_SHARE * total / max(1, sessions)
    for place in range(len(values)):
        about = tables.artists[artists.items[place]]
        company = max(values[place] - by_chance * about.sessions, LEAST_COMPANY * values[place])
        spread = about.listeners / max(1, about.sessions)
        standing = math.sqrt(spread * math.sqrt(about.sessions))
        values[place] = company * standing * min(1.0, SESSIONS_PER_LISTENER * spread)


@routine
def _note(near: Array[Near], places: Sums, artist: int, weight: float, reason: int) -> None:
    """Keep an artist's heaviest claim."""
    is_first = not places.places[artist]
    add(places, artist, 0.0)
    entry = near[places.places[artist] - 1]
    if is_first or weight > entry.weight:
        entry.artist, entry.weight, entry.reason = artist, weight, reason


@routine
def near_artists(
    tables: Tables,
    anchors: Array[Scored],
    tags: Sums,
    count: int,
    left_out: Sums,
    artists: Sums,
    spare: Sums,
) -> Array[Near]:
    """The anchors, `count` artists played with them and as many tagged like them, in no order.

    Weights go up to about 1, and are scaled by how well an artist fits the tags, if there are any.
    """
    add_related_artists(tables, anchors, left_out, artists, spare)
    related, tagged = best_artists(tables, artists, count, False), tagsets_near(tables, tags, count)
    clear(artists)
    near, sessions = empty(len(anchors) + len(related) + len(tagged), Near), 0
    for anchor in anchors:
        sessions += tables.artists[anchor.item].sessions
        if not left_out.places[anchor.item]:
            _note(near, artists, anchor.item, anchor.score / anchors[0].score, SEED_ARTIST)
    for other in related:
        weight = (
            PAIR_WEIGHT * other.score / related[0].score * sessions / (sessions + THIN_SESSIONS)
        )
        _note(near, artists, other.item, weight, PLAYED_WITH)
    for other in tagged:
        artist = tables.tracks[tables.tagset_tracks[other.item][0].item].artist
        if artist != NONE and not left_out.places[artist]:
            _note(near, artists, artist, TAG_WEIGHT * other.score, TAGGED_LIKE)
    near = near[: artists.state.size]
    clear(artists)
    for entry in near[: len(near) if tags.state.size else 0]:
        tagset = _tagset_of_artist(tables, entry.artist)
        fit = UNTAGGED_LIKENESS if tagset == NONE else _tag_likeness(tables, tags, tagset)
        entry.weight *= (0.1 + fit) ** 3
    return near
