"""Collecting a request's best tracks, and putting them in order."""

from scoring.heap import best_first, bracket, challenge, is_below, offer
from scoring.request.filters import allowed
from scoring.request.query import Query
from scoring.request.rules import LEAST_BOOST, boost_of
from scoring.sums import Sums, clear
from state.derived.tallies import claim, make_room
from state.hashing import slot_of
from state.kernel import Array, edit, kernel, routine
from state.tables import NONE, Tables


@routine
def _rival(tables: Tables, query: Query, artist: int) -> int:
    """If an artist has all the proposals that they may, the place of the worst. Else NONE."""
    best, count, worst = query.best, 0, NONE
    for place in range(0 if artist == NONE else query.asked.found):
        if tables.tracks[best[place].item].artist == artist:
            count += 1
            if worst == NONE or is_below(best[place], best[worst].score, best[worst].tiebreak):
                worst = place
    return worst if count == query.asked.max_per_artist else NONE


@routine
def propose(tables: Tables, query: Query, track: int, score: float) -> None:
    """Put a track in the answer if it is allowed and among the best. Once for each track."""
    asked, boost = query.asked, boost_of(tables, query, track)
    score *= boost
    may_win = asked.found < asked.wanted or score >= query.best[0].score
    if may_win and boost > LEAST_BOOST and allowed(tables, query, track):
        about = tables.tracks[track]
        rival = _rival(tables, query, about.artist) if asked.max_per_artist else NONE
        if rival == NONE:
            best = query.best[: asked.wanted]
            asked.found = offer(best, asked.found, score, about.tiebreak, track)
        else:
            challenge(query.best[: asked.found], rival, score, about.tiebreak, track)


@routine
def likely_winners(query: Query, scores: Array[float], count: int) -> float:
    """The least score that can be among the best `count`, if all of those are allowed."""
    return 0.0 if query.asked.boosts or query.asked.max_per_artist else bracket(scores, count)[0]


@kernel
def propose_sums(tables: Tables, query: Query, sums: Sums) -> None:
    """Propose every track with a positive sum, and clear the sums, which must not be negative."""
    values, items = sums.values[: sums.state.size], sums.items
    # The likely winners go first, which spares the heap most of the others.
    low = likely_winners(query, values, query.asked.wanted + 2)
    for place in range(len(values)):
        if values[place] >= low and values[place] > 0:
            propose(tables, query, items[place], values[place])
    if low > 0 and query.asked.found < query.asked.wanted:
        for place in range(len(values)):
            if 0 < values[place] < low:
                propose(tables, query, items[place], values[place])
    clear(sums)


@routine
def keep_varied(query: Query, other_songs: int) -> None:
    """From now on the answer takes no song twice. There is room to `note_song` so many others."""
    query.asked.varied = query.asked.number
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
    if asked.max_per_artist and tables.tracks[track].artist != NONE:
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
