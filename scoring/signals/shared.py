"""What signals read of a request, its user and its artists."""

from scoring.heap import Scored
from scoring.request.query import Query
from scoring.request.top import best_artists
from scoring.signals.fast_sums import add_at
from scoring.sums import Sums, add, clear
from state.kernel import Array, empty, i4, prefetch, prefetch_all, routine
from state.tables import NONE, Tables


@routine
def seed_tracks(query: Query, plays: int, seen: Sums) -> Array[int]:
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
def take_items(sums: Sums) -> Array[int]:
    items = empty(sums.state.size, i4)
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
def earlier_sessions(tables: Tables, query: Query, count: int) -> Array[int]:
    """The newest sessions of `lth`, newest first."""
    asked = query.asked
    total = 0 if asked.user == NONE else len(tables.user_sessions[asked.user])
    sessions, size = empty(min(count, total), i4), 0
    while total and size < count:
        total -= 1
        sessions[size] = tables.user_sessions[asked.user][total].session
        size += sessions[size] != asked.session
    return sessions[:size]


@routine
def take_best_artists(
    tables: Tables, artists: Sums, count: int, by_sessions: bool
) -> Array[Scored]:
    """`best_artists`, which also empties the sums."""
    best = best_artists(tables, artists, count, by_sessions)
    clear(artists)
    return best


@routine
def add_hits(tables: Tables, artists: Array[Scored], depth: int, tracks: Sums) -> None:
    """Add an artist's score × count(t), for each one's most heard tracks."""
    for artist in artists:
        prefetch_all(tables.hits[artist.item][:depth])
    for artist in artists:
        for hit in tables.hits[artist.item][:depth]:
            prefetch(tables.tracks, hit.item)
    size = tracks.state.size
    for artist in artists:
        for hit in tables.hits[artist.item][:depth]:
            size = add_at(tracks, size, hit.item, artist.score * tables.tracks[hit.item].sessions)
    tracks.state.size = size
