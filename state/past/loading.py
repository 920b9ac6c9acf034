"""Filling a listener's row of the cache from their outlines and the window, and keeping it up."""

import numpy as np

from state.derived.tallies import add_listen, claim, is_play, make_room, with_room
from state.derived.timeline import LATEST_ECHO_SECONDS, OTHER_SOURCE_SECONDS, artist_key, classify
from state.facts.ingest import place_after
from state.facts.lookup import artist_with, find_all, track_with
from state.hashing import place_of, prefetch_slot, slot_of, slots_for
from state.kernel import (
    Array,
    Record,
    Rows,
    edit,
    empty,
    i4,
    i8,
    int64,
    kernel,
    prefetch,
    resize,
    routine,
    unsigned,
    zeros,
)
from state.past.chapter import contents_of
from state.past.own import is_start
from state.records import Names, Tally, TimelineEntry
from state.tables import LISTED, LISTEN, NONE, SKIP, TRACKS, UNTIMED, Tables

_AHEAD = 16
# Taking a play back may search the timeline, so beyond this many it is quicker to load it anew.
_MOST_TAKEN_BACK = 16


class Heard(Names):
    """A track of a past, as the first of its mentions that has an artist names it."""

    mention: i4  # that one's place among those of all chapters
    row: i4  # in the catalogue, or NONE
    artist_row: i4  # the same or, below NONE, a number for each artist that the catalogue lacks


class _Origin(Record):
    source: i4
    label: i4


class _Numbered(Record):
    key: i8
    number: i8


@routine
def _number_tracks(
    names: Array[Names],
    first: int,
    slots: Array[int],
    heard: Array[Heard],
    count: int,
    numbers: Array[int],
) -> int:
    """Find a chapter's mentions among the `count` tracks heard so far. Returns the new count."""
    for name in names:
        prefetch(slots, name.track & (len(slots) - 1))
    for name in names:
        prefetch(heard, slots[name.track & (len(slots) - 1)] - 1)
    for at, name in enumerate(names):
        place = name.track & (len(slots) - 1)
        while slots[place] and heard[slots[place] - 1].track != name.track:
            place = (place + 1) & (len(slots) - 1)
        is_new = slots[place] == 0
        if is_new:
            count = slots[place] = count + 1
        track, numbers[at] = heard[slots[place] - 1], slots[place] - 1
        if is_new or ((name.artist != 0) & (track.artist == 0)):
            track.track, track.artist, track.name = name.track, name.artist, name.name
            track.song, track.album, track.mention = name.song, name.album, first + at
    return count


@routine
def _look_up(tables: Tables, heard: Array[Heard]) -> tuple[int, int]:
    """Returns how many tracks, and how many artists, the catalogue lacks."""
    rows = np.empty(len(heard), np.int64)
    for at, track in enumerate(heard):
        rows[at] = track.track
    tracks, artists = find_all(tables, int64(TRACKS), rows, rows), 0
    slots = zeros(slots_for(tracks), _Numbered)
    for at, track in enumerate(heard):
        track.row = rows[at]
        if track.row != NONE:
            track.artist_row = tables.tracks[track.row].artist
        elif track.artist:
            slot = slot_of(slots, track.artist)
            if not slot.key:
                slot.key, slot.number = track.artist + 1, artist_with(tables, track.artist)
                if slot.number == NONE:
                    slot.number = NONE - 1 - artists
                    artists += 1
            track.artist_row = slot.number
        else:
            track.artist_row = NONE
    return tracks, artists


@kernel
def read_outlines(
    tables: Tables, row: int, user: int, outlines: np.ndarray, ends: np.ndarray
) -> tuple[Array[Heard], int, int]:
    """Write the past's timeline, with places in the result for tracks. Then call `count_past`.

    `ends` has the size of each outline, and gets the place where its mentions end.
    """
    about, start, mentions = tables.cached[row], 0, 0
    for size in ends:
        plays, names = contents_of(outlines[start : start + size])
        about.past, mentions, start = about.past + len(plays), mentions + len(names), start + size
    about.user, window = user, 0
    if user != NONE:
        about.listed, window = place_after(tables, user, 0, False, -1), len(tables.timeline[user])
    past = resize(tables.own_timeline, row, about.past + window)[about.listed :][: about.past]
    slots, heard = zeros(slots_for(mentions * 2 // 3 + 1), i4), empty(mentions, Heard)
    numbers, origins = empty(mentions, i4), empty(about.past, _Origin)
    start = mentions = count = place = 0
    for chapter, size in enumerate(ends):
        plays, names = contents_of(outlines[start : start + size])
        count = _number_tracks(names, mentions, slots, heard, count, numbers)
        for play in plays:
            entry, origin = past[place], origins[place]
            entry.time, entry.track = play.time, numbers[play.mention]
            entry.autoplay, entry.flags = play.autoplay, play.flags
            entry.nature = entry.counted_as = play.nature
            origin.source, origin.label = play.source, play.label
            place += 1
        start, mentions = start + size, mentions + len(names)
        ends[chapter] = mentions
    heard, near = heard[:count], OTHER_SOURCE_SECONDS
    for place in range(len(past)):
        if origins[place].source != origins[0].source:
            near = LATEST_ECHO_SECONDS
        # A report with none near it counts as what it is.
        if past[min(place + 1, len(past) - 1)].time <= past[place].time + 1 or (
            place and past[place].time <= past[place - 1].time + near
        ):
            past[place].counted_as = classify(past, origins, origins, place)
    tracks, artists = _look_up(tables, heard)
    return heard, tracks, artists


@routine
def _add_report(
    tally: Tally, entry: TimelineEntry, earlier: Array[int], place: int, sign: int
) -> None:
    """Reports are added in order, and taken back from the last."""
    counted_as = entry.counted_as
    tally.skips += sign * (counted_as == SKIP)
    if is_start(counted_as):
        if sign > 0:
            earlier[unsigned(place)], tally.place = tally.place, place + 1
        else:
            tally.place = earlier[place]
    if is_play(counted_as):
        add_listen(tally, entry.autoplay, sign)
        tally.last = max(tally.last, entry.time)


@routine
def _claim_all(
    rows: Rows[Tally], row: int, used: int, items: Array[int], marks: Array[int], slots: Array[int]
) -> int:
    """Find each item's slot, with one search for all its repeats. Returns how many are used."""
    distinct, count = empty(len(items), i4), 0
    for item in items:
        if item > NONE:
            distinct[count] = item
            count += marks[unsigned(item)] == 0
            marks[unsigned(item)] = 1
    tallies = with_room(rows, row, used + count)
    for at, item in enumerate(distinct[:count]):
        prefetch_slot(tallies, distinct[min(at + _AHEAD, count - 1)])
        marks[item] = place = place_of(tallies, item)
        used += claim(tallies[place], item)
    for at, item in enumerate(items):
        slots[at] = marks[unsigned(item)] if item > NONE else NONE
    for item in distinct[:count]:
        marks[item] = 0
    return used


@routine
def _last_play(timeline: Array[TimelineEntry], track: int) -> int:
    for place in range(len(timeline) - 1, -1, -1):
        if timeline[place].track == track and is_play(timeline[place].counted_as):
            return timeline[place].time
    return 0


@routine
def _describe(tables: Tables, track: Heard) -> None:
    """A lent track is offered to this listener alone, on the terms declared for its name."""
    about = tables.tracks[track.row]
    about.tiebreak, about.artist, about.song = track.track, track.artist_row, track.song
    about.offered = about.private = True
    tables.track_names[track.row], tables.track_albums[track.row].album = track.name, track.album
    by_name = track_with(tables, track.name) if track.name else NONE
    if by_name != NONE and tables.tracks[by_name].declared:
        about.offered, about.declared = tables.tracks[by_name].available, True
        about.regional, about.located = (
            tables.tracks[by_name].regional,
            tables.tracks[by_name].located,
        )
        tables.track_regions[track.row] = tables.track_regions[by_name]


@routine
def _note_names(tables: Tables, row: int, heard: Array[Heard], lent: Array[int]) -> None:
    known = resize(tables.own_names, row, slots_for((len(heard) + 2 * len(lent)) * 2 // 3 + 1))
    for slot in known:
        slot.key, slot.lent = 0, NONE
    for at, track in enumerate(heard):
        coming = heard[min(at + _AHEAD, len(heard) - 1)]
        prefetch_slot(known, coming.track)
        prefetch_slot(known, coming.name)
        slot_of(known, track.track).key = track.track + 1
        if track.row == NONE:
            slot_of(known, track.artist).key = track.artist + 1
            slot_of(known, track.name).key = track.name + 1
            slot_of(known, track.track).lent = slot_of(known, track.name).lent = lent[0]
            lent = lent[1:]


@kernel
def count_past(
    tables: Tables, row: int, heard: Array[Heard], lent_tracks: Array[int], lent_artists: Array[int]
) -> None:
    """Give the tracks and artists their rows, and count the past."""
    _note_names(tables, row, heard, lent_tracks)
    # Compact, since each play reads them in no order.
    reports, artist_keys, lent = zeros(len(heard), Tally), empty(len(heard), i4), 0
    for at, track in enumerate(heard):
        if track.artist_row < NONE:
            track.artist_row = lent_artists[NONE - 1 - track.artist_row]
            tables.artists[track.artist_row].tiebreak = track.artist
        if track.row == NONE:
            track.row = lent_tracks[lent]
            lent += 1
            _describe(tables, track)
        reports[at].key, artist_keys[at] = track.row + 1, artist_key(track.row, track.artist_row)
    about, timeline = tables.cached[row], edit(tables.own_timeline, row)
    keys = resize(tables.own_artist_keys, row, len(timeline))
    earlier = resize(tables.own_earlier, row, len(timeline))
    # These count for a track, but not for its artist.
    untimed = zeros(len(heard), Tally)
    for place in range(about.listed, about.listed + about.past):
        entry = timeline[unsigned(place)]
        number, counted_as = unsigned(entry.track), entry.counted_as
        _add_report(reports[number], entry, earlier, place, 1)
        keys[unsigned(place)] = artist_keys[number] if counted_as == LISTEN else NONE
        if counted_as == UNTIMED:
            add_listen(untimed[number], entry.autoplay, 1)
        entry.track = reports[number].key - 1
    slots = empty(len(heard), i4)
    make_room(tables.own_artists, row, 0)
    about.artists = _claim_all(tables.own_artists, row, 0, artist_keys, tables.artist_marks, slots)
    about.tracks, artists = len(heard), tables.own_artists[row]
    window = 0 if about.user == NONE else tables.users[about.user].tracks
    tallies = make_room(tables.own_tracks, row, len(heard) + window)
    for at, report in enumerate(reports):
        prefetch_slot(tallies, reports[min(at + _AHEAD, len(heard) - 1)].key - 1)
        tallies[place_of(tallies, report.key - 1)] = report
        about.has_skips |= report.skips > 0
        if artist_keys[at] > NONE:
            tally = artists[slots[at]]
            tally.plays += report.plays - untimed[at].plays
            tally.autoplays += report.autoplays - untimed[at].autoplays
    if about.user != NONE:
        _copy(tables, row, 0, about.listed, 0)
        _copy(tables, row, about.listed, len(timeline) - about.past, about.past)


@routine
def _count(tables: Tables, row: int, first: int, stop: int, sign: int) -> None:
    about, timeline, keys = (
        tables.cached[row],
        tables.own_timeline[row],
        tables.own_artist_keys[row],
    )
    earlier = edit(tables.own_earlier, row)
    items, slots = empty(stop - first, i4), empty(stop - first, i4)
    for at, entry in enumerate(timeline[first:stop]):
        items[at] = entry.track
    about.tracks = _claim_all(
        tables.own_tracks, row, about.tracks, items, tables.track_marks, slots
    )
    tallies, has_skips = tables.own_tracks[row], False
    for step in range(stop - first):
        at = step if sign > 0 else stop - first - 1 - step
        entry, tally = timeline[unsigned(first + at)], tallies[unsigned(slots[unsigned(at)])]
        _add_report(tally, entry, earlier, first + at, sign)
        if sign < 0 and tally.last == entry.time:
            tally.last = _last_play(timeline[: first + at], entry.track) if tally.plays else 0
        has_skips |= tally.skips > 0
    about.has_skips |= has_skips
    artists = keys[first:stop]
    about.artists = _claim_all(
        tables.own_artists, row, about.artists, artists, tables.artist_marks, slots
    )
    tallies = tables.own_artists[row]
    for at, entry in enumerate(timeline[first:stop]):
        if artists[at] > NONE:
            add_listen(tallies[unsigned(slots[at])], entry.autoplay, sign)


@routine
def _copy(tables: Tables, row: int, first: int, stop: int, shift: int) -> None:
    """Some places of the window's timeline, to as many further on in the cache's."""
    user = tables.cached[row].user
    timeline, keys = edit(tables.own_timeline, row), edit(tables.own_artist_keys, row)
    entries, artists = tables.timeline[user], tables.timeline_artists[user]
    for place in range(first, stop):
        timeline[place + shift], keys[place + shift] = entries[place], artists[place]
    _count(tables, row, first + shift, stop + shift, 1)
    tables.unchanged[user] = stop


@kernel
def follow_window(tables: Tables, row: int, user: int) -> bool:
    """Copy what has changed of a listener's plays in the window. False if that is too much."""
    about = tables.cached[row]
    if user == NONE:
        return about.user == NONE
    about.user, first, window = user, tables.unchanged[user], tables.timeline[user]
    if first < about.listed or (first < len(window) and window[first].nature == LISTED):
        return False
    if len(tables.own_timeline[row]) - about.past - first > _MOST_TAKEN_BACK:
        return False
    _count(tables, row, about.past + first, len(tables.own_timeline[row]), -1)
    resize(tables.own_timeline, row, about.past + len(window))
    resize(tables.own_artist_keys, row, about.past + len(window))
    resize(tables.own_earlier, row, about.past + len(window))
    _copy(tables, row, first, len(window), about.past)
    return True


@kernel
def has_any_name(tables: Tables, row: int, hashes: Array[int]) -> bool:
    """Whether the past has one of these tracks, or a lent track with such an artist or name."""
    found = False
    for value in hashes:
        found |= slot_of(tables.own_names[row], value).key != 0
    return found
