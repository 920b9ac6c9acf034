"""Which artists, and which tagged tracks, are near a request's seeds."""

import math

from scoring.heap import Scored, best_first, offer
from scoring.request.query import Query, SeedRecord
from scoring.request.top import leading_tags
from scoring.request.walks import begin_walk, listens_around, visit_another
from scoring.sums import Sums, add, clear, value_of
from state.kernel import Array, empty, routine
from state.tables import AUTOPLAYED, CHOSEN, NONE, Tables

SEEDS = 10
PROBED_HITS = 2
SESSIONS_PER_TRACK = 40
SESSIONS_PER_OWNER = 3
WINDOW = 15
LEADING_TAGS = 5
TAGSETS_PER_TAG = 100


@routine
def tagset_of_seed(tables: Tables, track: int, artist: int) -> int:
    if track >= 0:
        return tables.track_tagset[track]
    return NONE if artist == NONE else tables.artist_tagset[artist]


@routine
def tag_rarity(tables: Tables, tag: int) -> float:
    return math.log(1 + tables.totals.tagsets / max(1, len(tables.tag_tagsets[tag])))


@routine
def add_seed_tags(tables: Tables, seeds: Array[SeedRecord], tags: Sums) -> None:
    """The seeds' tags, weighted by rarity and scaled to length 1."""
    for seed in seeds[-SEEDS:]:
        tagset = tagset_of_seed(tables, seed.track, seed.artist)
        if tagset != NONE:
            for tagged in tables.tagset_tags[tagset]:
                add(tags, tagged.tag, tagged.weight * tag_rarity(tables, tagged.tag))
    squares = 0.0
    for value in tags.values[: tags.state.size]:
        squares += value * value
    for place in range(tags.state.size):
        tags.values[place] /= math.sqrt(max(squares, 1e-30))


@routine
def tag_likeness(tables: Tables, tags: Sums, tagset: int) -> float:
    """From 0 to 1: how well a tagset fits the seeds' tags."""
    likeness = 0.0
    if tagset != NONE:
        for tagged in tables.tagset_tags[tagset]:
            likeness += tagged.weight * value_of(tags, tagged.tag)
    return likeness


@routine
def tagsets_near(tables: Tables, tags: Sums, count: int) -> Array[Scored]:
    """The tagsets that best fit the seeds' tags, among the leaders of their leading tags."""
    best, found = empty(count, Scored), 0
    for tag in leading_tags(tags, LEADING_TAGS):
        for ranked in tables.tag_tagsets[tag.item][:TAGSETS_PER_TAG]:
            if len(tables.tagset_tracks[ranked.item]):
                likeness = tag_likeness(tables, tags, ranked.item)
                found = offer(best, found, likeness, ranked.tiebreak, ranked.item)
    return best_first(best, found)


@routine
def _add_company(tables: Tables, query: Query, track: int, artists: Sums, seen: Sums) -> None:
    """Add, with a total of at most 1 each, the artists played around a track."""
    begin_walk(query)
    postings, taken = tables.index[track], 0
    share = 1 / (2 + min(len(postings), SESSIONS_PER_TRACK))
    for at in range(len(postings) - 1, -1, -1):
        posting = postings[at]
        visits = visit_another(query, posting.owner)
        if visits > SESSIONS_PER_OWNER:
            continue
        for listen in listens_around(tables, posting.session, posting.position, WINDOW, WINDOW)[0]:
            if listen.artist != NONE and not seen.places[listen.artist]:
                add(seen, listen.artist, 1.0)
                trust = AUTOPLAYED / CHOSEN if listen.autoplay else 1.0
                add(artists, listen.artist, share * trust / visits)
        clear(seen)
        taken += 1
        if taken == SESSIONS_PER_TRACK:
            break


@routine
def add_related_artists(
    tables: Tables, query: Query, seeds: Array[SeedRecord], artists: Sums, seen: Sums
) -> None:
    """Add the artists that listeners play around the seeds and their artists' hits."""
    seeds = seeds[-SEEDS:]
    for at, seed in enumerate(seeds):
        if seed.track >= 0:
            _add_company(tables, query, seed.track, artists, seen)
        last_of_artist = seed.artist != NONE
        for later in seeds[at + 1 :]:
            last_of_artist &= later.artist != seed.artist
        if last_of_artist:
            for hit in tables.hits[seed.artist][:PROBED_HITS]:
                _add_company(tables, query, hit.item, artists, seen)
    # Artists that everyone plays are in everyone's company.
    for place in range(artists.state.size):
        artists.values[place] /= (1 + tables.artists[artists.items[place]].listeners) ** 0.25
