"""How often each user has played each track and artist in the window, which gives their reach."""

from typing import Any

import numpy as np

from state.derived.ordered import rerank
from state.hashing import Keyed, place_of, prefetch_slot, slot_of
from state.kernel import (
    Array,
    Rows,
    edit,
    fit,
    prefetch,
    prefetch_all,
    prefetch_head,
    resize,
    routine,
)
from state.records import Count, Listen, Tally, TimelineEntry
from state.tables import AUTOPLAYED, CHOSEN, LISTEN, NONE, UNTIMED, Tables

_HITS_AHEAD = 96


@routine
def make_room(rows: Rows[Any], index: int, count: int) -> Array[Any]:
    """Make a row an empty hash table, for so many items."""
    size = 4
    while 4 * count >= 3 * size:
        size *= 2
    resize(rows, index, 0)
    fit(rows, index, size)
    slots = resize(rows, index, size)
    slots.view(np.uint8)[:] = 0
    return slots


@routine
def _refill(rows: Rows[Any], index: int, count: int, old: Array[Any]) -> None:
    slots = make_room(rows, index, count)
    for slot in old:
        if slot.key:
            slots[place_of(slots, slot.key - 1)] = slot


@routine
def drop_zeros(rows: Rows[Count], index: int, used: int) -> int:
    """If they are a good part of the `used` slots. Returns how many are used then."""
    left, count = rows[index].copy(), 0
    for slot in left:
        slot.key *= _reach_of(slot) > 0
        count += slot.key > 0
    if 4 * count >= 3 * used:
        return used
    _refill(rows, index, count, left)
    return count


@routine
def with_room[Slot: Keyed](rows: Rows[Slot], index: int, count: int) -> Array[Slot]:
    """A row to edit, with room for so many items in all. `claim` each slot that is used."""
    if 4 * (count - 1) >= 3 * len(rows[index]):
        _refill(rows, index, count - 1, rows[index].copy())
    return edit(rows, index)


@routine
def claim(tally: Keyed, item: int) -> bool:
    """Returns whether the slot was free."""
    was_free, tally.key = tally.key == 0, item + 1
    return was_free


@routine
def add_listen(tally: Count | Tally, autoplay: bool, sign: int) -> None:
    tally.plays += sign
    tally.autoplays += sign * autoplay


@routine
def _reach_of(count: Count) -> int:
    return CHOSEN if count.plays != count.autoplays else AUTOPLAYED if count.plays else 0


@routine
def is_play(counted_as: int) -> bool:
    """Whether a report adds to its listener's count of the track."""
    return LISTEN <= counted_as <= UNTIMED


@routine
def prefetch_tallies(tables: Tables, user: int, entries: Array[TimelineEntry]) -> None:
    """What `tally_track` will read, in rounds: each needs what the one before has loaded."""
    counts = tables.user_tracks[user]
    for entry in entries:
        prefetch_slot(counts, entry.track)
        prefetch(tables.tracks, entry.track)
        prefetch(tables.audience, entry.track)
    for entry in entries:
        prefetch_head(tables.hits, tables.tracks[entry.track].artist)
    before = NONE
    for entry in entries:
        artist = tables.tracks[entry.track].artist
        # Only a listener's first or last play of a track moves it among the hits.
        may_move = not len(counts) or slot_of(counts, entry.track).plays <= 1
        if may_move and artist != NONE and artist != before:
            prefetch_all(tables.hits[artist][:_HITS_AHEAD])
            before = artist


@routine
def tally_track(tables: Tables, user: int, entry: TimelineEntry, sign: int) -> None:
    """Count one play, or retract it, among its user's tracks and in its track's reach."""
    owner = tables.users[user]
    count = slot_of(with_room(tables.user_tracks, user, owner.tracks + 1), entry.track)
    owner.tracks += claim(count, entry.track)
    before = _reach_of(count)
    add_listen(count, entry.autoplay, sign)
    change = _reach_of(count) - before
    if change:
        track = tables.tracks[entry.track]
        if track.artist != NONE:
            rerank(tables.hits, track.artist, track.tiebreak, track.reach, track.reach + change)
        track.reach += change
        audience, joined = tables.audience[entry.track], (before + change > 0) - (before > 0)
        audience.playlists += joined * owner.anonymous
        audience.listeners += joined * (not owner.anonymous)


@routine
def tally_artist(tables: Tables, user: int, listen: Listen, sign: int) -> None:
    """Count one listen of a session, or retract it, among its user's artists."""
    owner = tables.users[user]
    count = slot_of(with_room(tables.user_artists, user, owner.artists + 1), listen.artist)
    owner.artists += claim(count, listen.artist)
    before = _reach_of(count) > 0
    add_listen(count, listen.autoplay, sign)
    tables.artists[listen.artist].listeners += (_reach_of(count) > 0) - before
