"""Each user's long-term statistics: hash tables of their tracks and their artists."""

from state.derived.ordered import rerank
from state.hashing import slot_of
from state.kernel import Array, Rows, edit, resize, routine
from state.records import Listen, Tally, TimelineEntry
from state.tables import AUTOPLAYED, CHOSEN, LISTEN, NONE, SKIP, UNTIMED, Tables


@routine
def make_room(rows: Rows[Tally], index: int, count: int) -> Array[Tally]:
    """Make a row an empty table, for so many tallies."""
    size = 8
    while 4 * count >= 3 * size:
        size *= 2
    tallies = resize(rows, index, size)
    for tally in tallies:
        tally.key = tally.plays = tally.autoplays = tally.skips = tally.last = 0
    return tallies


@routine
def _refill(rows: Rows[Tally], index: int, count: int, with_zeros: bool) -> None:
    old = rows[index].copy()
    tallies = make_room(rows, index, count)
    for tally in old:
        if tally.key and (with_zeros or tally.plays or tally.skips):
            moved = slot_of(tallies, tally.key - 1)
            moved.key, moved.last = tally.key, tally.last
            moved.plays, moved.autoplays, moved.skips = tally.plays, tally.autoplays, tally.skips


@routine
def drop_zeros(rows: Rows[Tally], index: int, used: int) -> int:
    """If they are a good part of the `used` slots. Returns how many are used then."""
    count = 0
    for tally in rows[index]:
        count += tally.plays > 0 or tally.skips > 0
    if 4 * count >= 3 * used:
        return used
    _refill(rows, index, count, False)
    return count


@routine
def tally_of(rows: Rows[Tally], index: int, used: int, item: int) -> Tally:
    """An item's slot in a row that has `used` so many. Then `claim` it."""
    if 4 * used >= 3 * len(rows[index]):
        _refill(rows, index, used, True)
    return slot_of(edit(rows, index), item)


@routine
def claim(tally: Tally, item: int) -> bool:
    """Returns whether the slot was free."""
    was_free, tally.key = tally.key == 0, item + 1
    return was_free


@routine
def _reach_of(tally: Tally) -> int:
    return CHOSEN if tally.plays > tally.autoplays else AUTOPLAYED if tally.plays else 0


@routine
def is_play(counted_as: int) -> bool:
    """Whether a report adds to its listener's count of the track."""
    return LISTEN <= counted_as <= UNTIMED


@routine
def last_play(timeline: Array[TimelineEntry], tally: Tally) -> int:
    for place in range(len(timeline) - 1 if tally.plays else -1, -1, -1):
        if timeline[place].track == tally.key - 1 and is_play(timeline[place].counted_as):
            return timeline[place].time
    return 0


@routine
def add_listen(tally: Tally, autoplay: bool, sign: int) -> None:
    tally.plays += sign
    tally.autoplays += sign * autoplay


@routine
def add_report(tally: Tally, entry: TimelineEntry, counted_as: int, sign: int) -> bool:
    """Count a report of a track, or retract it. Returns whether to look up its `last_play`."""
    tally.skips += sign * (counted_as == SKIP)
    if not is_play(counted_as):
        return False
    add_listen(tally, entry.autoplay, sign)
    if sign > 0:
        tally.last = max(tally.last, entry.time)
    return sign < 0 and 0 < tally.last == entry.time


@routine
def tally_track(
    tables: Tables, user: int, entry: TimelineEntry, counted_as: int, sign: int
) -> None:
    """Count one report, or retract it, in its user's statistics and its track's reach."""
    if counted_as != SKIP and not is_play(counted_as):
        return
    owner = tables.users[user]
    tally = tally_of(tables.user_tracks, user, owner.tracks, entry.track)
    owner.tracks += claim(tally, entry.track)
    before = _reach_of(tally)
    if add_report(tally, entry, counted_as, sign):
        tally.last = last_play(tables.timeline[user], tally)
    change = _reach_of(tally) - before
    if change:
        track = tables.tracks[entry.track]
        if track.artist != NONE:
            rerank(tables.hits, track.artist, track.tiebreak, track.reach, track.reach + change)
        track.reach += change
        audience, joined = tables.audience[entry.track], (tally.plays > 0) - (before > 0)
        audience.playlists += joined * owner.anonymous
        audience.listeners += joined * (not owner.anonymous)


@routine
def tally_artist(tables: Tables, user: int, listen: Listen, sign: int) -> None:
    """Count one listen of a session, or retract it, among its user's artists."""
    owner = tables.users[user]
    tally = tally_of(tables.user_artists, user, owner.artists, listen.artist)
    owner.artists += claim(tally, listen.artist)
    add_listen(tally, listen.autoplay, sign)
    if tally.plays == (sign > 0):
        tables.artists[listen.artist].listeners += sign
