"""The tracks that a queue is cut from, and their weights."""

import math

from scoring.modes.related import add_related_artists, add_seed_tags, tag_likeness, tagsets_near
from scoring.request.answer import append
from scoring.request.filters import allowed
from scoring.request.query import Query
from scoring.request.skips import disliked, skip_penalty
from scoring.request.top import best_artists
from scoring.sums import Sums, add, clear, value_of
from state.kernel import Array, empty, f8, kernel, routine
from state.tables import NONE, Tables

ARTISTS = 80
# How well an artist with no tags is taken to fit tagged seeds.
UNTAGGED_LIKENESS = 0.25


@routine
def _weigh_artists(tables: Tables, query: Query, artists: Sums, seen: Sums, tags: Sums) -> None:
    """By who is played with the seeds, who the model chose, and whose tags fit."""
    seeds, asked = query.seeds[0], query.asked
    add_related_artists(tables, query, seeds, artists, seen)
    for place in range(asked.found):
        if tables.tracks[query.tracks[place]].artist != NONE:
            add(seen, tables.tracks[query.tracks[place]].artist, query.scores[place])
    for sums in (artists, seen):
        top = 1e-30
        for value in sums.values[: sums.state.size]:
            top = max(top, value)
        for place in range(sums.state.size):
            sums.values[place] = math.sqrt(sums.values[place] / top)
    for place in range(seen.state.size):
        add(artists, seen.items[place], 0.5 * seen.values[place])
    clear(seen)
    for seed in seeds:
        if seed.artist != NONE:
            add(artists, seed.artist, 1 / len(seeds))
    add_seed_tags(tables, seeds, tags)
    for near in tagsets_near(tables, tags, ARTISTS):
        artist = tables.tracks[tables.tagset_tracks[near.item][0].item].artist
        if artist != NONE and not seen.places[artist]:
            add(seen, artist, 1.0)
            add(artists, artist, 0.25 * near.score)
    clear(seen)
    for place in range(artists.state.size if tags.state.size else 0):
        hits = tables.hits[artists.items[place]]
        tagset = tables.track_tagset[hits[0].item] if len(hits) else NONE
        fit = UNTAGGED_LIKENESS if tagset == NONE else tag_likeness(tables, tags, tagset)
        artists.values[place] *= 0.1 + fit
    clear(tags)


@kernel
def widen_pool(
    tables: Tables, query: Query, n: int, artists: Sums, seen: Sums, tags: Sums
) -> Array[float]:
    """Add fitting artists' hits to the model's tracks, and return the weight of each track."""
    asked = query.asked
    _weigh_artists(tables, query, artists, seen, tags)
    for entry in best_artists(tables, artists, ARTISTS, False):
        room = 3 + n // 40
        for hit in tables.hits[entry.item]:
            if room and allowed(tables, query, hit.item) and not disliked(tables, query, hit.item):
                append(query, hit.item, 0.0)
                room -= 1
    weights = empty(asked.found, f8)
    for place in range(asked.found):
        track = query.tracks[place]
        artist = tables.tracks[track].artist
        if artist == NONE:
            weights[place] = math.sqrt(query.scores[place] / query.scores[0])
        else:
            weights[place] = value_of(artists, artist) / (1 + 0.01 * value_of(seen, artist))
            add(seen, artist, 1.0)
        weights[place] /= skip_penalty(tables, query, track)
    clear(artists)
    clear(seen)
    return weights
