"""Storing and deleting reports: the plays and playlist entries as they arrived."""

import numpy as np

from state.derived.ordered import enlist
from state.derived.sessions import FOREVER, first_at
from state.derived.tallies import drop_zeros
from state.derived.timeline import revise
from state.facts.batch import ABSENT
from state.facts.extras import label_at, read_extras, write_extras
from state.facts.flags import flags_of, shuffle_of, skipped_of, slack_of
from state.facts.resends import amend, drop_resends, find_repeats, keep_resend
from state.facts.sightings import count_sighting
from state.kernel import (
    Array,
    edit,
    empty,
    i4,
    i8,
    int64,
    kernel,
    prefetch,
    prefetch_all,
    prefetch_head,
    resize,
    routine,
    splice,
)
from state.past.horizon import count_play
from state.records import ArrivedPlay
from state.tables import LISTED, LISTEN, NONE, NOTHING, SKIP, Tables

SHORTEST_LISTEN_MS = 30_000
# Players stop counting a little before a track's stated length.
FINISHED_WITHIN_MS = 1000
# Whoever moves on after this much, or after this share of a track, has listened to it.
LONGEST_SKIP_MS, NEAR_THE_END = 240_000, 0.8
_SIGHTINGS_AHEAD = 64


@routine
def is_skip(play: ArrivedPlay) -> bool:
    """Whether a play is marked as skipped and left early, or stopped unfinished in under 30 s."""
    finished = 0 < play.duration_ms <= play.ms_played + FINISHED_WITHIN_MS
    is_late = (
        play.ms_played >= LONGEST_SKIP_MS or 0 < NEAR_THE_END * play.duration_ms <= play.ms_played
    )
    return (play.skipped == 1 and not is_late) or (
        0 <= play.ms_played < SHORTEST_LISTEN_MS and not finished
    )


@routine
def read_report(tables: Tables, user: int, place: int, play: ArrivedPlay) -> None:
    entry, report = tables.timeline[user][place], tables.reports[user][place]
    play.time, play.autoplay = entry.time, entry.autoplay
    play.skipped, play.shuffle = skipped_of(entry), shuffle_of(entry)
    play.stamp, play.mention = report.stamp, report.mention
    read_extras(tables, user, place, play)


@routine
def _write_report(tables: Tables, user: int, place: int, play: ArrivedPlay) -> None:
    entry, report = edit(tables.timeline, user)[place], edit(tables.reports, user)[place]
    entry.time, entry.flags, entry.autoplay = play.time, flags_of(play), play.autoplay
    entry.track = tables.mentions[play.mention].track
    entry.nature = LISTED if play.label < 0 else SKIP if is_skip(play) else LISTEN
    report.stamp, report.mention = play.stamp, play.mention
    write_extras(tables, user, place, play)


@routine
def _splice_reports(tables: Tables, user: int, first: int, stop: int, count: int) -> None:
    before = len(tables.timeline[user])
    after = len(splice(tables.timeline, user, first, stop, count))
    splice(tables.reports, user, first, stop, count)
    splice(tables.timeline_artists, user, first, stop, count)
    if len(tables.marks[user]):
        splice(tables.marks, user, first, stop, count)
    if len(tables.endings[user]):
        splice(tables.endings, user, first, stop, count)
    tables.unchanged[user] = min(tables.unchanged[user], first)
    tables.totals.reports += after - before
    if not tables.users[user].anonymous:
        tables.totals.users += (after > 0) - (before > 0)


@routine
def _move_report(tables: Tables, user: int, source: int, target: int) -> None:
    timeline, reports = edit(tables.timeline, user), edit(tables.reports, user)
    keys = edit(tables.timeline_artists, user)
    timeline[target], reports[target] = timeline[source], reports[source]
    keys[target] = keys[source]
    if len(tables.marks[user]):
        edit(tables.marks, user)[target] = tables.marks[user][source]
    if len(tables.endings[user]):
        edit(tables.endings, user)[target] = tables.endings[user][source]


@routine
def place_after(tables: Tables, user: int, time: int, listed: bool, stamp: int) -> int:
    """Reports are in order of time, with playlists before the plays of time 0, then of stamp."""
    timeline, reports = tables.timeline[user], tables.reports[user]
    low, high = 0, len(timeline)
    middle = high - 1  # most are the newest
    while low < high:
        other = (
            int64(timeline[middle].time),
            label_at(tables.marks[user], middle) >= 0,
            reports[middle].stamp,
        )
        if other <= (time, not listed, stamp):
            low = middle + 1
        else:
            high = middle
        middle = (low + high) // 2
    return low


@routine
def _insert(tables: Tables, user: int, plays: Array[ArrivedPlay]) -> None:
    """Merge new reports, which are in order, with those stored."""
    places = empty(len(plays), i8)
    for at, play in enumerate(plays):
        places[at] = place_after(tables, user, play.time, play.label < 0, play.stamp)
    unmoved = places[-1]
    _splice_reports(tables, user, unmoved, unmoved, len(plays))
    timeline = tables.timeline[user]
    for at in range(len(plays) - 1, -1, -1):
        while unmoved > places[at]:
            unmoved -= 1
            _move_report(tables, user, unmoved, unmoved + at + 1)
        place = places[at] + at
        _write_report(tables, user, place, plays[at])
        timeline[place].counted_as, tables.timeline_artists[user][place] = NOTHING, NONE
        sightings = tables.sightings[plays[at].mention]
        prefetch(sightings, len(sightings) - 1)
    for play in plays:
        count_sighting(tables, play, 1)
    revise(tables, user, places[0], places[-1] + len(plays))


@routine
def _sweep(tables: Tables, user: int, first: int, stop: int) -> None:
    """Retract and remove the reports at `first:stop` whose nature is now NOTHING."""
    for report in tables.reports[user][first:stop]:
        prefetch_head(tables.sightings, report.mention)
    revise(tables, user, first, stop)
    for report in tables.reports[user][first:stop]:
        prefetch_all(tables.sightings[report.mention][:_SIGHTINGS_AHEAD])
    kept, gone = first, empty(1, ArrivedPlay)
    for place in range(first, stop):
        if tables.timeline[user][place].nature == NOTHING:
            read_report(tables, user, place, gone[0])
            count_sighting(tables, gone[0], -1)
        else:
            _move_report(tables, user, place, kept)
            kept += 1
    _splice_reports(tables, user, kept, stop, 0)
    # The search for a duplicate now reaches further back.
    revise(tables, user, first, min(kept + 1, len(tables.timeline[user])))


@routine
def _merge_repeats(
    tables: Tables, user: int, plays: Array[ArrivedPlay], action: int
) -> Array[ArrivedPlay]:
    """Make one report of those with one time and track, and return the ones that are new.

    The first says what was played, and each later one may say how it ended.
    """
    firsts, places = find_repeats(tables, user, plays)
    other, replaced_first, replaced_stop = empty(1, ArrivedPlay), len(tables.timeline[user]), 0
    for at in range(len(plays)):
        other[0] = plays[at]
        if firsts[at] == at:
            if places[at] == NONE:
                count_play(tables, plays[at].time, not action & UNCOUNTED)
                continue
            if plays[at].stamp >= tables.reports[user][places[at]].stamp:
                read_report(tables, user, places[at], plays[at])
            else:
                read_report(tables, user, places[at], other[0])
                edit(tables.timeline, user)[places[at]].nature = NOTHING
                replaced_first = min(replaced_first, places[at])
                replaced_stop, places[at] = max(replaced_stop, places[at] + 1), NONE
        amend(plays[firsts[at]], other[0])
        if action & KEEPING_RESENDS:
            keep_resend(tables, user, plays[firsts[at]], other[0])
    new = 0
    for at in range(len(plays)):
        if firsts[at] == at and places[at] == NONE:
            plays[new] = plays[at]
            new += 1
        elif firsts[at] == at:
            entry = edit(tables.timeline, user)[places[at]]
            before = entry.nature, slack_of(entry)
            _write_report(tables, user, places[at], plays[at])
            revise(
                tables, user, places[at], places[at] + ((entry.nature, slack_of(entry)) != before)
            )
    if replaced_stop:
        _sweep(tables, user, replaced_first, replaced_stop)
    return plays[:new]


@routine
def _arrived(
    rows: np.ndarray, order: Array[int], labels: Array[int], stamps: Array[int]
) -> Array[ArrivedPlay]:
    plays = empty(len(order), ArrivedPlay)
    for at, play in enumerate(plays):
        row = rows[order[at]]
        play.time, play.skipped, play.autoplay = row.played_at, row.skipped, row.autoplay
        play.label = 0 if row.session == ABSENT else labels[row.session]
        # The lists' numbers share the array with the sessions' labels, from its other end.
        play.list_id = 0 if row.list_id == ABSENT else labels[len(labels) - 1 - row.list_id]
        play.stamp, play.mention, play.source = stamps[order[at]], row.mention, row.source
        play.ms_played, play.duration_ms = row.ms_played, row.duration_ms
        play.listener_sent_us, play.shuffle = row.listener_sent_us, row.shuffle
    return plays


@routine
def _prefetch_for(tables: Tables, user: int, plays: Array[ArrivedPlay]) -> None:
    """Start loading what storing these plays reads first."""
    for play in plays:
        prefetch_head(tables.sightings, play.mention)
        prefetch(tables.mentions, play.mention)
    prefetch(tables.users, user)
    prefetch_head(tables.user_tracks, user)
    prefetch_all(tables.timeline[user][-16:])
    prefetch_all(tables.timeline_artists[user][-16:])
    prefetch_all(tables.reports[user][-1:])
    prefetch_all(tables.user_spans[user][-4:])
    prefetch_all(tables.user_sessions[user][-1:])
    for play in plays:
        prefetch(tables.track_marks, tables.mentions[play.mention].track)


@routine
def _delete(tables: Tables, user: int, first: int, stop: int) -> None:
    for entry in edit(tables.timeline, user)[first:stop]:
        entry.nature = NOTHING
    _sweep(tables, user, first, stop)


@routine
def _age(tables: Tables, user: int, before: int) -> None:
    first = place_after(tables, user, 0, False, -1)
    _delete(tables, user, first, max(first, first_at(tables.timeline[user], before)))
    drop_resends(tables, user, before)
    if before == tables.totals.horizon:
        owner = tables.users[user]
        owner.tracks = drop_zeros(tables.user_tracks, user, owner.tracks)
        owner.artists = drop_zeros(tables.user_artists, user, owner.artists)


@routine
def _change_artist(tables: Tables, track: int, artist: int) -> None:
    about = tables.tracks[track]
    if about.artist != NONE:
        enlist(tables.hits, about.artist, track, about.reach, about.tiebreak, -1)
    about.artist = artist
    if artist != NONE:
        enlist(tables.hits, artist, track, about.reach, about.tiebreak, 1)


@routine
def _set_artists(tables: Tables, tracks: Array[int], artists: Array[int]) -> None:
    size = 0
    for at in range(len(tracks)):
        _change_artist(tables, tracks[at], artists[at])
        size += len(tables.index[tracks[at]])
    # Revising takes sessions out of the index, other tracks' too, so list them all first.
    sessions, size = empty(size, i4), 0
    for track in tracks:
        for posting in tables.index[track]:
            sessions[size] = posting.session
            size += 1
    for session in sessions:
        about = tables.sessions[session]
        for listen in tables.listens[session]:
            if listen.artist != tables.tracks[listen.track].artist:
                timeline = tables.timeline[about.owner]
                first, stop = first_at(timeline, about.start), first_at(timeline, about.end + 1)
                revise(tables, about.owner, first, stop)
                break


# What `change` does with its `numbers`.
STORE = 0  # the order of the rows: by user, then time, then stamp
DELETE = 1  # a user, and the first and stop of the places in their timeline
SET_ARTISTS = 2  # tracks, and then as many artists
AGE = 3  # users, and then for each the time before which their plays go
# These may be added to STORE. Plays that are stored anew have moved the horizon already.
KEEPING_RESENDS, UNCOUNTED = 4, 8


@kernel
def change(
    tables: Tables,
    action: int,
    numbers: Array[int],
    rows: np.ndarray,
    labels: Array[int],
    stamps: Array[int],
) -> Array[int]:
    """Change the facts, and return the sessions that `count_sessions` must count.

    The actions share one kernel because numba would compile `revise` again for each.
    """
    if action == DELETE:
        _delete(tables, numbers[0], numbers[1], numbers[2])
    elif action == AGE:
        for at in range(len(numbers) // 2):
            _age(tables, numbers[at], numbers[len(numbers) // 2 + at])
    elif action == SET_ARTISTS:
        _set_artists(tables, numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :])
    else:
        first = 0
        for stop in range(1, len(numbers) + 1):
            user = rows[numbers[first]].user
            if stop == len(numbers) or rows[numbers[stop]].user != user:
                plays = _arrived(rows, numbers[first:stop], labels, stamps)
                _prefetch_for(tables, user, plays)
                if plays[0].label >= 0:
                    plays = _merge_repeats(tables, user, plays, action)
                if len(plays):
                    _insert(tables, user, plays)
                first = stop
    # Each as its start and then its id: counting them in that order appends to the index.
    uncounted = empty(len(tables.uncounted_sessions[0]), i8)
    for at, session in enumerate(tables.uncounted_sessions[0]):
        uncounted[at] = int64(tables.sessions[session].start) << 31 | session
    resize(tables.uncounted_sessions, 0, 0)
    return uncounted


@kernel
def drop_all_resends(tables: Tables, user: int) -> None:
    drop_resends(tables, user, FOREVER)
