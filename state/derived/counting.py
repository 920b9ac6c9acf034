"""What a session adds to the community's tables, and takes back."""

from state.derived.ordered import post
from state.derived.pairs import compact, count_pairs, link_repeats
from state.derived.tallies import tally_artist
from state.hashing import prefetch_slot
from state.kernel import (
    Array,
    edit,
    empty,
    i4,
    kernel,
    prefetch,
    prefetch_all,
    prefetch_head,
    routine,
)
from state.tables import NONE, Tables

_LISTENS_AHEAD = 64


@routine
def _recount(histogram: Array[int], before: int, sign: int, most: int) -> int:
    """Move one item to its new number of sessions, and return the largest such number."""
    after = before + sign
    if before:
        histogram[before - 1] -= 1
    if after:
        histogram[after - 1] += 1
    return after if after > most or (before == most and histogram[most - 1] == 0) else most


@routine
def _count_track(tables: Tables, session: int, place: int, sign: int) -> None:
    listen, totals = tables.listens[session][place], tables.totals
    track = tables.tracks[listen.track]
    post(tables, tables.index, listen.track, session, place, sign)
    totals.most_track_sessions = _recount(
        tables.track_histogram, track.sessions, sign, totals.most_track_sessions
    )
    track.sessions += sign
    tables.sessions[session].distinct += sign
    if listen.artist != NONE:
        tables.artists[listen.artist].track_sessions += sign


@routine
def _count_artist(tables: Tables, artist: int, sign: int) -> None:
    totals, counts = tables.totals, tables.artists[artist]
    totals.most_artist_sessions = _recount(
        tables.artist_histogram, counts.sessions, sign, totals.most_artist_sessions
    )
    counts.sessions += sign


@routine
def count_listens(tables: Tables, session: int, start: int, stop: int, sign: int) -> None:
    """Add listens `start:stop` of a session to the tables, or retract them. They are its last."""
    listens, owner = edit(tables.listens, session), tables.sessions[session].owner
    tracks, artists = empty(stop, i4), empty(stop, i4)
    for place in range(stop):
        tracks[place], artists[place] = listens[place].track, listens[place].artist
    # Two rounds of loading ahead: the heads of the rows, and then their ends.
    partners, counts = max(0, start - tables.rules.pair_window), tables.user_artists[owner]
    for listen in listens[partners:stop]:
        prefetch_head(tables.index, listen.track)
        prefetch_head(tables.track_pairs, listen.track)
        prefetch_head(tables.artist_pairs, listen.artist)
        prefetch(tables.tracks, listen.track)
        prefetch(tables.artists, listen.artist)
        prefetch_slot(counts, listen.artist)
    same_track = link_repeats(tracks, tables.track_marks)
    same_artist = link_repeats(artists, tables.artist_marks)
    for listen in listens[partners:stop]:
        postings, pairs = tables.index[listen.track], tables.track_pairs[listen.track]
        # Sessions join at the end of a row, and age out at its start.
        prefetch(postings, (len(postings) - 1) * (sign > 0))
        prefetch(postings, len(postings) if sign > 0 else len(postings) // 2)
        prefetch(pairs, len(pairs))
        prefetch(pairs, len(pairs) + 8)
        if listen.artist != NONE:
            prefetch(tables.artist_pairs[listen.artist], len(tables.artist_pairs[listen.artist]))
    window = tables.rules.pair_window
    marks, sums = tables.artist_marks, tables.artist_sums
    count_pairs(tables.artist_pairs, artists, same_artist, start, window, sign, marks, sums)
    marks, sums = tables.track_marks, tables.track_sums
    count_pairs(tables.track_pairs, tracks, same_track, start, window, sign, marks, sums)
    for place in range(start, stop):
        listens[place].first = same_track[place] == NONE
        if listens[place].first:
            _count_track(tables, session, place, sign)
        if artists[place] != NONE:
            tally_artist(tables, owner, listens[place], sign)
            if same_artist[place] == NONE:
                _count_artist(tables, artists[place], sign)
    tables.sessions[session].counted = stop if sign > 0 else start


@kernel
def count_sessions(tables: Tables, sessions: Array[int]) -> None:
    """Bring the tables up to date with the sessions that `ingest.change` returned."""
    for at, key in enumerate(sessions):
        session, following = key & 0x7FFFFFFF, sessions[min(at + 1, len(sessions) - 1)] & 0x7FFFFFFF
        prefetch_all(tables.listens[following][-_LISTENS_AHEAD:])
        prefetch_head(tables.user_artists, tables.sessions[following].owner)
        counted, size = tables.sessions[session].counted, len(tables.listens[session])
        if counted < size:
            count_listens(tables, session, counted, size, 1)


@kernel
def erase_traces(tables: Tables, user: int, first: int, stop: int) -> None:
    """Drop the counts of 0 that a user's retracted plays have left, for some of their tallies."""
    for tally in tables.user_tracks[user][first:stop]:
        if tally.key:
            compact(tables.track_pairs, tally.key - 1, tables.track_sums)
    for tally in tables.user_artists[user][first:stop]:
        if tally.key:
            compact(tables.artist_pairs, tally.key - 1, tables.artist_sums)
