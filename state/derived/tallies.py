"""Each user's long-term statistics: hash tables of their tracks and their artists."""

from state.derived.ordered import rerank
from state.hashing import slot_of
from state.kernel import Array, Rows, edit, empty, resize, routine
from state.records import Listen, Tally, TimelineEntry
from state.tables import AUTOPLAYED, CHOSEN, LISTEN, NONE, SKIP, UNTIMED, Tables


@routine
def has_played(tables: Tables, user: int, track: int) -> bool:
    """Whether a user, who may be NONE, has played, skipped or listed a track."""
    if user == NONE or not len(tables.user_tracks[user]):
        return False
    tally = slot_of(tables.user_tracks[user], track)
    return tally.plays > 0 or tally.skips > 0


@routine
def _enlarge(rows: Rows[Tally], user: int) -> None:
    old = empty(len(rows[user]), Tally)
    for place in range(len(old)):
        old[place] = rows[user][place]
    tallies = resize(rows, user, max(8, 2 * len(old)))
    for tally in tallies:
        tally.key = tally.plays = tally.autoplays = tally.skips = tally.last = 0
    for tally in old:
        if tally.key:
            moved = slot_of(tallies, tally.key - 1)
            moved.key, moved.last = tally.key, tally.last
            moved.plays, moved.autoplays, moved.skips = tally.plays, tally.autoplays, tally.skips


@routine
def _tally_of(rows: Rows[Tally], user: int, used: int, item: int) -> Tally:
    if 4 * used >= 3 * len(rows[user]):
        _enlarge(rows, user)
    return slot_of(edit(rows, user), item)


@routine
def _reach_of(tally: Tally) -> int:
    return CHOSEN if tally.plays > tally.autoplays else AUTOPLAYED if tally.plays else 0


@routine
def is_play(counted_as: int) -> bool:
    """Whether a report adds to its listener's count of the track."""
    return LISTEN <= counted_as <= UNTIMED


@routine
def _last_play(timeline: Array[TimelineEntry], track: int) -> int:
    for place in range(len(timeline) - 1, -1, -1):
        if timeline[place].track == track and is_play(timeline[place].counted_as):
            return timeline[place].time
    return 0


@routine
def tally_track(
    tables: Tables, user: int, entry: TimelineEntry, counted_as: int, sign: int
) -> None:
    """Count one report, or retract it, in its user's statistics and its track's reach."""
    if counted_as != SKIP and not is_play(counted_as):
        return
    owner = tables.users[user]
    tally = _tally_of(tables.user_tracks, user, owner.tracks, entry.track)
    owner.tracks += tally.key == 0
    tally.key = entry.track + 1
    if counted_as == SKIP:
        tally.skips += sign
        return
    before = _reach_of(tally)
    tally.plays += sign
    tally.autoplays += sign * entry.autoplay
    if sign > 0:
        tally.last = max(tally.last, entry.time)
    elif 0 < tally.last == entry.time:
        tally.last = _last_play(tables.timeline[user], entry.track) if tally.plays else 0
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
    tally = _tally_of(tables.user_artists, user, owner.artists, listen.artist)
    owner.artists += tally.key == 0
    tally.key = listen.artist + 1
    tally.plays += sign
    tally.autoplays += sign * listen.autoplay
    if tally.plays == (sign > 0):
        tables.artists[listen.artist].listeners += sign
