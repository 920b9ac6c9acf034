"""What signals read of a request, its user and its artists."""

import numpy as np

from scoring.heap import ENTRY, best_first, bracket, offer
from scoring.request.query import Query
from scoring.signals.adding import add_at, load
from scoring.sums import Sums, add, clear
from state.kernel import routine
from state.runtime.intrinsics import prefetch
from state.runtime.rows import Array
from state.tables import NONE, Tables


@routine
def seed_tracks(query: Query, plays: int, seen: Sums) -> Array:
    """The different tracks of the last plays of `h`, but for those that the catalogue lacks."""
    for seed in query.seeds[0][-plays:]:
        if seed.track >= 0:
            add(seen, seed.track, 1.0)
    return take_items(seen)


@routine
def unknown_seeds(query: Query, plays: int) -> int:
    """How many different tracks of `h` the catalogue lacks."""
    seeds, count = query.seeds[0][-plays:], 0
    for at in range(len(seeds)):
        if seeds[at].track < 0:
            first = 0
            while seeds[first].track != seeds[at].track:
                first += 1
            count += first == at
    return count


@routine
def take_items(sums: Sums) -> Array:
    items = np.empty(sums.state.size, np.int32)
    for place in range(len(items)):
        items[place] = sums.items[place]
    clear(sums)
    return items


@routine
def add_seed_artists(query: Query, plays: int, artists: Sums) -> None:
    """Count each artist's plays among the last of `h`."""
    for seed in query.seeds[0][-plays:]:
        if seed.artist != NONE:
            add(artists, seed.artist, 1.0)


@routine
def earlier_sessions(tables: Tables, query: Query, count: int) -> Array:
    """The newest sessions of `lth`, newest first."""
    asked = query.asked
    total = 0 if asked.user == NONE else len(tables.user_sessions[asked.user])
    sessions, size = np.empty(min(count, total), np.int32), 0
    while total and size < count:
        total -= 1
        sessions[size] = tables.user_sessions[asked.user][total].session
        size += sessions[size] != asked.session
    return sessions[:size]


@routine
def take_best_artists(tables: Tables, artists: Sums, count: int, by_sessions: bool) -> Array:
    """Empty the sums, and return the largest few; with `by_sessions`, of sum × sessions."""
    scores = np.empty(artists.state.size)
    for place in range(len(scores)):
        sessions = tables.artists[artists.items[place]].sessions
        scores[place] = artists.values[place] * (sessions if by_sessions else 1)
    best, size, low = np.empty(min(count, len(scores)), ENTRY), 0, bracket(scores, count)[0]
    for place in range(len(scores)):
        if scores[place] >= low and scores[place] > 0:
            tiebreak = tables.artists[artists.items[place]].tiebreak
            size = offer(best, size, scores[place], tiebreak, place)
    for entry in best_first(best, size):
        entry.score, entry.item = artists.values[entry.item], artists.items[entry.item]
    clear(artists)
    return best[:size]


@routine
def add_hits(tables: Tables, artists: Array, depth: int, tracks: Sums) -> None:
    """Add an artist's score × count(t), for each one's most heard tracks."""
    for artist in artists:
        load(tables.hits[artist.item][:depth])
    for artist in artists:
        for hit in tables.hits[artist.item][:depth]:
            prefetch(tables.tracks, hit.item)
    size = tracks.state.size
    for artist in artists:
        for hit in tables.hits[artist.item][:depth]:
            size = add_at(tracks, size, hit.item, artist.score * tables.tracks[hit.item].sessions)
    tracks.state.size = size
