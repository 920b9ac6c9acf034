"""Rows that are kept in order: lists of sessions, and rankings."""

from state.kernel import Array, Rows, edit, routine, splice
from state.records import Posting, Ranked, SessionRecord
from state.tables import Tables


@routine
def _place_of_session(
    postings: Array[Posting], sessions: Array[SessionRecord], session: int
) -> int:
    start, tiebreak = sessions[session].start, sessions[session].tiebreak
    low, high = 0, len(postings)
    middle = high - 1  # most sessions are the newest
    while low < high:
        other = postings[middle]
        if other.start < start or (
            other.start == start and sessions[other.session].tiebreak < tiebreak
        ):
            low = middle + 1
        else:
            high = middle
        middle = (low + high) // 2
    return low


@routine
def post(tables: Tables, rows: Rows[Posting], index: int, session: int, at: int, sign: int) -> None:
    """Add a session to a row of postings or, with a negative sign, remove it."""
    place = _place_of_session(rows[index], tables.sessions, session)
    if sign < 0:
        splice(rows, index, place, place + 1, 0)
        return
    posting = splice(rows, index, place, place, 1)[place]
    posting.start, posting.owner = tables.sessions[session].start, tables.sessions[session].owner
    posting.session, posting.position = session, at


@routine
def place_in_ranking(ranking: Array[Ranked], rank: int, tiebreak: int) -> int:
    low, high = 0, len(ranking)
    while low < high:
        middle = (low + high) // 2
        other = ranking[middle]
        if other.rank > rank or (other.rank == rank and other.tiebreak > tiebreak):
            low = middle + 1
        else:
            high = middle
    return low


@routine
def enlist(rows: Rows[Ranked], index: int, item: int, rank: int, tiebreak: int, sign: int) -> None:
    """Add an item to a ranking or, with a negative sign, remove it."""
    place = place_in_ranking(rows[index], rank, tiebreak)
    if sign < 0:
        splice(rows, index, place, place + 1, 0)
        return
    entry = splice(rows, index, place, place, 1)[place]
    entry.item, entry.rank, entry.tiebreak = item, rank, tiebreak


@routine
def rerank(rows: Rows[Ranked], index: int, tiebreak: int, old: int, new: int) -> None:
    ranking = edit(rows, index)
    source = place_in_ranking(ranking, old, tiebreak)
    target = place_in_ranking(ranking, new, tiebreak) - (new < old)
    item, step = ranking[source].item, 1 if target > source else -1
    for place in range(source, target, step):
        ranking[place] = ranking[place + step]
    entry = ranking[target]
    entry.item, entry.rank, entry.tiebreak = item, new, tiebreak
