"""How each report of a user counts, given the reports around it.

`revise` is the one routine behind new, late, corrected and deleted plays and a changed artist.
"""

from typing import Any

from state.derived.sessions import regroup
from state.derived.tallies import is_play, prefetch_tallies, tally_track
from state.facts.batch import ABSENT
from state.facts.extras import label_at, source_at
from state.facts.flags import PAUSED_SLACK, SLACK_STEP_SECONDS, slack_of
from state.hashing import slot_of, slots_for
from state.kernel import Array, Record, edit, empty, i8, int64, routine, u4, zeros
from state.records import TimelineEntry
from state.tables import ECHO, LISTED, LISTEN, NONE, RESEND, SKIP, UNTIMED, Tables

SAME_SOURCE_SECONDS = 5
OTHER_SOURCE_SECONDS = 90
LATEST_ECHO_SECONDS = PAUSED_SLACK * SLACK_STEP_SECONDS
# A duplicate is looked for among this many earlier reports.
DUPLICATE_SEARCH = 128
BULK_REPORTS = 5
# Before this time, in 2001, plays a second apart are row numbers too.
ROW_NUMBERS_END = 1_000_000_000
_AHEAD = 16


class _Stretch(Record):
    """When one label's listens have changed, and the place of one of them."""

    key: i8
    start: u4
    end: u4
    inside: i8


@routine
def artist_key(track: int, artist: int) -> int:
    """The artist or, for a track with none, a number below NONE that only this track has."""
    return artist if artist != NONE else NONE - 1 - track


@routine
def _stamped_in_bulk(timeline: Array[TimelineEntry], place: int) -> bool:
    step = 1 if timeline[place].time < ROW_NUMBERS_END else 0
    together = 1
    for direction in (-1, 1):
        other, time = place + direction, int64(timeline[place].time)
        while 0 <= other < len(timeline) and together < BULK_REPORTS:
            if abs(timeline[other].time - time) > step or timeline[other].nature == LISTED:
                break
            if timeline[other].nature == LISTEN:
                together, time = together + 1, int64(timeline[other].time)
            other += direction
    return together >= BULK_REPORTS


@routine
def _bulk_reach(timeline: Array[TimelineEntry], place: int, direction: int) -> int:
    """The furthest listen that a change at this place can make, or unmake, one of a bulk."""
    reach, other, listens = place, place + direction, 1
    while 0 <= other < len(timeline) and listens < BULK_REPORTS:
        apart = abs(int64(timeline[other].time) - int64(timeline[place].time))
        if apart > BULK_REPORTS or timeline[other].nature == LISTED:
            break
        if timeline[other].nature == LISTEN:
            reach, listens = other, listens + 1
        other += direction
    return reach


@routine
def _may_be_one_listen(earlier: TimelineEntry, later: TimelineEntry, are_named: bool) -> bool:
    """One source may stamp its start, and another its end. Two that both timed it would agree.

    A pause shows in no report, so one is supposed only where both name their sources.
    """
    low, high = min(slack_of(earlier), slack_of(later)), max(slack_of(earlier), slack_of(later))
    is_within = later.time <= earlier.time + high * SLACK_STEP_SECONDS
    return is_within and (low if are_named else high) != PAUSED_SLACK and later.nature == LISTEN


@routine
def classify(
    timeline: Array[TimelineEntry], marks: Array[Any], endings: Array[Any], place: int
) -> int:
    """How a report counts. It reads the sources of `endings`, and whether `marks` have labels."""
    entry, source = timeline[place], source_at(endings, place)
    if entry.nature != LISTEN and entry.nature != SKIP:
        return entry.nature
    if entry.nature == LISTEN and label_at(marks, place) == 0 and _stamped_in_bulk(timeline, place):
        return UNTIMED
    time, matched, counts_as = int64(entry.time), 0, int64(entry.nature)
    for earlier in range(place - 1, max(-1, place - 1 - DUPLICATE_SEARCH), -1):
        other = timeline[earlier]
        if time - other.time > LATEST_ECHO_SECONDS:
            break
        if other.counted_as == RESEND:
            continue
        is_near = time - other.time <= OTHER_SOURCE_SECONDS
        if other.track == entry.track and other.nature == entry.nature:
            theirs = source_at(endings, earlier)
            are_named = theirs != ABSENT and source != ABSENT
            if theirs == source:
                if time - other.time <= SAME_SOURCE_SECONDS:
                    return RESEND
                matched += other.counted_as == ECHO
            elif other.counted_as != ECHO and (
                is_near or _may_be_one_listen(other, entry, are_named)
            ):
                # One to one: each later echo from this source has taken one such play.
                if matched == 0:
                    counts_as = ECHO
                matched -= 1
        # Of those that are not near, only the last play may still have been going on.
        if not is_near and other.counted_as != ECHO:
            break
    return counts_as


@routine
def _count_report(
    tables: Tables, user: int, entry: TimelineEntry, counted_as: int, sign: int
) -> None:
    if is_play(counted_as):
        tally_track(tables, user, entry, sign)
    if counted_as == LISTEN or counted_as == SKIP or counted_as == UNTIMED:
        totals = tables.totals
        totals.plays += sign
        totals.skips += sign * (counted_as == SKIP)
        totals.untimed += sign * (counted_as == UNTIMED)
        tables.users[user].plays += sign
        tables.users[user].skips += sign * (counted_as == SKIP)


@routine
def _regroup_each_label(tables: Tables, user: int, changed: Array[int]) -> None:
    timeline, marks = tables.timeline[user], tables.marks[user]
    slots, labels = zeros(slots_for(len(changed)), _Stretch), empty(len(changed), i8)
    count = 0
    for place in changed:
        stretch = slot_of(slots, label_at(marks, place))
        if not stretch.key:
            labels[count] = label_at(marks, place)
            stretch.key, stretch.start, stretch.inside = (
                labels[count] + 1,
                timeline[place].time,
                place,
            )
            count += 1
        stretch.end = timeline[place].time
    for label in labels[:count]:
        stretch = slot_of(slots, label)
        regroup(tables, user, label, stretch.start, stretch.end, stretch.inside)


@routine
def revise(tables: Tables, user: int, first: int, stop: int) -> None:
    """Retract and reapply whatever changes to a user's reports at `first:stop` affect."""
    if first >= stop:
        return
    timeline, marks, endings = edit(tables.timeline, user), tables.marks[user], tables.endings[user]
    artists = edit(tables.timeline_artists, user)
    start, last = _bulk_reach(timeline, first, -1), _bulk_reach(timeline, stop - 1, 1)
    tables.unchanged[user] = min(tables.unchanged[user], start)
    changed, changes = empty(len(timeline) - start, i8), 0
    # Up to this place and time, a report may be a duplicate of one that has changed.
    echo_place, echo_time = NONE, NONE
    for place in range(start, len(timeline)):
        entry = timeline[place]
        if not (first <= place < stop or (place <= echo_place and entry.time <= echo_time)):
            if place > last:
                break
            if entry.nature != LISTEN:
                continue
        if (place - first) % _AHEAD == 0:
            prefetch_tallies(tables, user, timeline[place : min(place + _AHEAD, stop)])
        before, counted_as = entry.counted_as, classify(timeline, marks, endings, place)
        if counted_as != before:
            entry.counted_as = counted_as
            _count_report(tables, user, entry, before, -1)
            _count_report(tables, user, entry, counted_as, 1)
        if counted_as != before or place == stop - 1:
            echo_place, echo_time = place + DUPLICATE_SEARCH, entry.time + LATEST_ECHO_SECONDS
        key = NONE
        if counted_as == LISTEN or counted_as == LISTED:
            key = artist_key(entry.track, tables.tracks[entry.track].artist)
        if key != artists[place]:
            artists[place] = key
            changed[changes] = place
            changes += 1
    _regroup_each_label(tables, user, changed[:changes])
