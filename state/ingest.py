"""Storing and deleting reports: the plays and playlist entries as they arrived."""

import numpy as np

from state.batch import ABSENT
from state.kernel import kernel, routine
from state.machine import int64
from state.ordered import enlist
from state.rows import Array, Record, edit, resize, splice
from state.sessions import first_at, push
from state.tables import LISTED, LISTEN, MOMENT, NONE, NOTHING, REPORT, SKIP, Tables
from state.timeline import revise

SHORTEST_LISTEN_MS = 30_000
# Players stop counting a little before a track's stated length.
FINISHED_WITHIN_MS = 1000


@routine
def _update(moment: Record, report: Record, play: Record) -> None:
    """Take what a play says of how it ended."""
    if play.ms_played != ABSENT:
        report.ms_played = play.ms_played
    if play.duration_ms != ABSENT:
        report.duration_ms = play.duration_ms
    if play.skipped != ABSENT:
        moment.skipped = play.skipped
    finished = 0 < report.duration_ms <= report.ms_played + FINISHED_WITHIN_MS
    cut_short = 0 <= report.ms_played < SHORTEST_LISTEN_MS and not finished
    moment.nature = SKIP if moment.skipped == 1 or cut_short else LISTEN


@routine
def _fill(tables: Tables, moment: Record, report: Record, play: Record, label: int) -> None:
    mention = tables.mentions[play.mention]
    moment.time, moment.track, moment.autoplay = play.played_at, mention.track, play.autoplay
    moment.nature, moment.counted_as, moment.skipped = LISTED, NOTHING, ABSENT
    report.label, report.mention, report.source = label, play.mention, play.source
    report.ms_played = report.duration_ms = ABSENT
    if mention.reports == 0 or moment.time < mention.earliest:
        if mention.reports or mention.stale:
            push(tables.changed_mentions, play.mention)
        mention.earliest, mention.stale = moment.time, False
    mention.reports += 1


@routine
def _replace(
    tables: Tables, user: int, first: int, stop: int, moments: Array, reports: Array, keys: Array
) -> None:
    count, before = len(moments), len(tables.timeline[user])
    all_moments = splice(tables.timeline, user, first, stop, count)
    all_reports = splice(tables.reports, user, first, stop, count)
    all_keys = splice(tables.timeline_artists, user, first, stop, count)
    for at in range(count):
        all_moments[first + at], all_reports[first + at] = moments[at], reports[at]
        all_keys[first + at] = keys[at]
    tables.totals.reports += len(all_moments) - before
    if not tables.users[user].anonymous:
        tables.totals.users += (len(all_moments) > 0) - (before > 0)


@routine
def _precedes(stored: Record, play: Record, listed: bool) -> bool:
    """By time and then by arrival, except that playlists come before the plays of time 0."""
    return stored.nature == LISTED if listed else stored.time <= play.played_at


@routine
def _merge(
    tables: Tables, user: int, plays: Array, order: Array, labels: Array, listed: bool
) -> None:
    """Merge one user's plays, in order of time, with those stored."""
    low, high = plays[order[0]].played_at, plays[order[-1]].played_at
    timeline = tables.timeline[user]
    first, stop = first_at(timeline, low), first_at(timeline, high + 1)
    room = stop - first + len(order)
    moments, reports = np.empty(room, MOMENT), np.empty(room, REPORT)
    keys = np.empty(room, np.int32)
    latest = tables.track_marks  # each track's last place in `moments`, plus one
    old, new = first, 0
    size = 0
    while old < stop or new < len(order):
        if new == len(order) or (
            old < stop and _precedes(timeline[old], plays[order[new]], listed)
        ):
            moments[size], reports[size] = timeline[old], tables.reports[user][old]
            keys[size] = tables.timeline_artists[user][old]
            old += 1
        else:
            play = plays[order[new]]
            new += 1
            same = latest[tables.mentions[play.mention].track] - 1
            if not listed and same >= 0 and moments[same].time == play.played_at:
                _update(moments[same], reports[same], play)
                continue
            label = 0 if play.session == ABSENT else labels[play.session]
            _fill(tables, moments[size], reports[size], play, label)
            keys[size] = NONE
            if not listed:
                _update(moments[size], reports[size], play)
        size += 1
        if moments[size - 1].nature != LISTED:
            latest[moments[size - 1].track] = size
    for moment in moments[:size]:
        latest[moment.track] = 0
    _replace(tables, user, first, stop, moments[:size], reports[:size], keys[:size])
    revise(tables, user, low, high)


@routine
def _delete(tables: Tables, user: int, label: int) -> None:
    """Delete one of a user's playlists or, with the label NONE, all their reports."""
    timeline, reports = edit(tables.timeline, user), tables.reports[user]
    stop = len(timeline) if label == NONE else first_at(timeline, 1)
    for place in range(stop):
        if label == NONE or reports[place].label == label:
            timeline[place].nature = NOTHING
            mention = tables.mentions[reports[place].mention]
            mention.reports -= 1
            if mention.reports == 0 or mention.earliest == timeline[place].time:
                mention.stale = True
                push(tables.changed_mentions, reports[place].mention)
    if stop:
        revise(tables, user, 0, timeline[stop - 1].time)
    reports, keys = edit(tables.reports, user), edit(tables.timeline_artists, user)
    kept = 0
    for place in range(stop):
        if timeline[place].nature != NOTHING:
            timeline[kept], reports[kept], keys[kept] = timeline[place], reports[place], keys[place]
            kept += 1
    _replace(tables, user, kept, stop, timeline[:0], reports[:0], keys[:0])


@routine
def _change_artist(tables: Tables, track: int, artist: int) -> None:
    about = tables.tracks[track]
    if about.artist != NONE:
        enlist(tables.hits, about.artist, track, about.reach, about.tiebreak, -1)
    about.artist = artist
    if artist != NONE:
        enlist(tables.hits, artist, track, about.reach, about.tiebreak, 1)


# What `change` does with its `numbers`.
STORE_PLAYS = 0  # the order of the plays: by user, then time, then arrival
STORE_PLAYLIST = 1  # the same
DELETE = 2  # a user, and a label as for `_delete`
SET_ARTISTS = 3  # tracks, and then as many artists


@kernel
def change(tables: Tables, action: int, numbers: Array, plays: Array, labels: Array) -> Array:
    """Change the facts, and return the sessions that `count_sessions` must count.

    The actions share one kernel because numba would compile `revise` again for each.
    """
    if action == DELETE:
        _delete(tables, numbers[0], numbers[1])
    elif action == SET_ARTISTS:
        _set_artists(tables, numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :])
    else:
        first = 0
        for stop in range(1, len(numbers) + 1):
            user = plays[numbers[first]].user
            if stop == len(numbers) or plays[numbers[stop]].user != user:
                _merge(tables, user, plays, numbers[first:stop], labels, action == STORE_PLAYLIST)
                first = stop
    # Each as its start and then its id: counting them in that order appends to the index.
    uncounted = np.empty(len(tables.uncounted_sessions[0]), np.int64)
    for at, session in enumerate(tables.uncounted_sessions[0]):
        uncounted[at] = int64(tables.sessions[session].start) << 31 | session
    resize(tables.uncounted_sessions, 0, 0)
    return uncounted


@routine
def _set_artists(tables: Tables, tracks: Array, artists: Array) -> None:
    size = 0
    for at in range(len(tracks)):
        _change_artist(tables, tracks[at], artists[at])
        size += len(tables.index[tracks[at]])
    # Revising takes sessions out of the index, other tracks' too, so list them all first.
    sessions, size = np.empty(size, np.int32), 0
    for track in tracks:
        for posting in tables.index[track]:
            sessions[size] = posting.session
            size += 1
    for session in sessions:
        about = tables.sessions[session]
        revise(tables, about.owner, about.start, about.end)


@kernel
def unmark_sources_in_use(tables: Tables, marks: Array, marked: int) -> None:
    """Clear the mark of each source that some report has, of so many `marked`."""
    for user in range(tables.count.users):
        if marked == 0:
            return
        for report in tables.reports[user]:
            if report.source != ABSENT and marks[report.source]:
                marks[report.source] = False
                marked -= 1


@kernel
def take_changed_mentions(tables: Tables) -> Array:
    mentions = tables.changed_mentions[0].copy()
    resize(tables.changed_mentions, 0, 0)
    return mentions


@kernel
def refresh_earliest(tables: Tables) -> None:
    """Find the earliest report of each stale mention again."""
    for mention in tables.mentions:
        if mention.stale:
            mention.earliest = 0xFFFFFFFF
    for user in range(tables.count.users):
        for place, report in enumerate(tables.reports[user]):
            mention = tables.mentions[report.mention]
            if mention.stale:
                mention.earliest = min(mention.earliest, tables.timeline[user][place].time)
    for mention in tables.mentions:
        mention.stale = False


@kernel
def newest_time(tables: Tables) -> int:
    newest = 0
    for user in range(tables.count.users):
        if len(tables.timeline[user]):
            newest = max(newest, tables.timeline[user][-1].time)
    return newest
