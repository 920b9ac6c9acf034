"""Collecting a request's best tracks, and putting them in order."""

from scoring.heap import best_first, bracket, offer
from scoring.request.filters import allowed
from scoring.request.query import Query
from scoring.sums import Sums, clear
from state.derived.tallies import claim, make_room
from state.hashing import slot_of
from state.kernel import edit, kernel, routine
from state.tables import NONE, Tables


@routine
def propose(tables: Tables, query: Query, track: int, score: float) -> None:
    """Put a track in the answer if it is allowed and among the best. Once for each track."""
    asked = query.asked
    if (asked.found < asked.wanted or score >= query.best[0].score) and allowed(
        tables, query, track
    ):
        tiebreak = tables.tracks[track].tiebreak
        asked.found = offer(query.best[: asked.wanted], asked.found, score, tiebreak, track)


@kernel
def propose_sums(tables: Tables, query: Query, sums: Sums) -> None:
    """Propose every track with a positive sum, and clear the sums, which must not be negative."""
    values, items = sums.values[: sums.state.size], sums.items
    # The likely winners go first, which spares the heap most of the others.
    low = bracket(values, query.asked.wanted + 2)[0]
    for place in range(len(values)):
        if values[place] >= low and values[place] > 0:
            propose(tables, query, items[place], values[place])
    if low > 0 and query.asked.found < query.asked.wanted:
        for place in range(len(values)):
            if 0 < values[place] < low:
                propose(tables, query, items[place], values[place])
    clear(sums)


@routine
def keep_varied(query: Query, max_per_artist: int, other_songs: int) -> None:
    """From now on the answer takes no song twice. There is room to `note_song` so many others."""
    query.asked.varied, query.asked.max_per_artist = query.asked.number, max_per_artist
    make_room(query.songs, 0, 3 * (other_songs + query.asked.wanted) // 2)


@routine
def note_song(tables: Tables, query: Query, track: int) -> None:
    song = tables.tracks[track].song
    claim(slot_of(edit(query.songs, 0), song), song)


@routine
def is_open_to(tables: Tables, query: Query, track: int) -> bool:
    """Whether a closed answer may take a track."""
    is_varied = query.asked.varied == query.asked.number
    if is_varied and slot_of(query.songs[0], tables.tracks[track].song).key:
        return False
    return allowed(tables, query, track)


@routine
def _count_artist(tables: Tables, query: Query, artist: int) -> None:
    asked, count = query.asked, 1
    for track in query.tracks[: asked.found]:
        count += tables.tracks[track].artist == artist
    if count == asked.max_per_artist:
        query.banned_artists[artist], asked.bans_artists = asked.number, True


@routine
def append(tables: Tables, query: Query, track: int, score: float) -> None:
    """Add a track to a closed answer."""
    asked = query.asked
    if asked.varied == asked.number:
        note_song(tables, query, track)
        if tables.tracks[track].artist != NONE:
            _count_artist(tables, query, tables.tracks[track].artist)
    query.tracks[asked.found], query.scores[asked.found] = track, score
    query.banned[track] = asked.number
    asked.found += 1


@kernel
def close(tables: Tables, query: Query) -> int:
    """Move the proposed tracks to `tracks` and `scores`, best first, and return how many."""
    entries = best_first(query.best, query.asked.found)
    query.asked.found = 0
    for entry in entries:
        append(tables, query, entry.item, entry.score)
    return len(entries)
