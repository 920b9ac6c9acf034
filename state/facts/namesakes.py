"""The tracks that have each name, and which of them may be offered under it.

A name's key is the `stable_hash` of its `named_id`, and so the tiebreak of the track that is known
by that name. The key finds the first of the name's tracks, whose text lists the others.
"""

from bisect import bisect
from typing import Any

import numpy as np

from state.facts.declarations import restricts
from state.facts.descriptions import NO_NAME
from state.facts.lookup import enter, find_all, item_with, leave, track_with
from state.facts.names import stable_hash
from state.facts.register import Register
from state.facts.texts import ids_of, put_text, with_id, without_id
from state.kernel import kernel, push, routine
from state.tables import NAMES, NONE, Tables

_MOST_FILES = 100


@routine
def tracks_with_name(tables: Tables, name: int) -> Any:
    first = item_with(tables, NAMES, name)
    return (
        np.empty(0, np.int32) if first == NONE else with_id(ids_of(tables, NAMES, first), 0, first)
    )


@routine
def _put_tracks(tables: Tables, name: int, tracks: Any) -> None:
    """Also outdates the tracks whose being offered may depend on these."""
    first = item_with(tables, NAMES, name)
    if first != NONE:
        leave(tables, NAMES, first)
        put_text(tables, NAMES, first, tracks[:0].view(np.uint8))
    if len(tracks):
        enter(tables, NAMES, tracks[0])
        put_text(tables, NAMES, tracks[0], tracks[1:].view(np.uint8))
    if first == NONE or not len(tracks):
        return
    for track in tracks[:2]:
        if tables.tracks[track].made_up:
            push(tables.outdated_tracks, track)
    track = track_with(tables, name)
    if track != NONE and (tables.tracks[track].made_up or tables.tracks[track].declared):
        push(tables.outdated_tracks, track)


@kernel
def _tracks_named(tables: Tables, name: int) -> Any:
    return tracks_with_name(tables, name)


@kernel
def _move(tables: Tables, tracks: np.ndarray, names: np.ndarray, place: int) -> None:
    """Give tracks these names, and this place among their namesakes.

    If the place is NONE, one that would have namesakes is left with no name.
    """
    for track in tracks:
        name = tables.track_names[track]
        if name != NO_NAME:
            _put_tracks(tables, name, without_id(tracks_with_name(tables, name), track))
            tables.track_names[track] = NO_NAME
    for at, track in enumerate(tracks):
        if names[at] != NO_NAME and (place != NONE or item_with(tables, NAMES, names[at]) == NONE):
            tables.track_names[track] = names[at]
            namesakes = with_id(tracks_with_name(tables, names[at]), max(0, place), track)
            _put_tracks(tables, names[at], namesakes)


class Namesakes:
    """A name's trusted tracks come first, and then the oldest."""

    def __init__(self, tables: Tables, tracks: Register) -> None:
        self._tables, self._tracks = tables, tracks

    def __getitem__(self, named_id: str) -> list[int]:
        return _tracks_named(self._tables, stable_hash(named_id)).tolist()

    def others_of(self, names: np.ndarray, tracks: np.ndarray) -> set[int]:
        """All that have these names, but for these tracks."""
        find_all(self._tables, NAMES, names, firsts := np.empty_like(names))
        groups = (_tracks_named(self._tables, it) for it in names[firsts != NONE].tolist())
        return {it for group in groups for it in group.tolist()}.difference(tracks.tolist())

    def move(self, tracks: np.ndarray, names: np.ndarray, has_new_since: np.ndarray) -> None:
        """Give tracks their names and their places, once their entries are stored."""
        tables = self._tables
        moves = has_new_since | (tables.track_names[tracks] != names)
        _move(tables, tracks[moves], names[moves], NONE)
        for at in np.flatnonzero(tables.track_names[tracks] != names).tolist():
            others = _tracks_named(tables, names[at])
            place = bisect(others, self._seniority(tracks[at]), key=self._seniority)
            _move(tables, tracks[at : at + 1], names[at : at + 1], place)

    def overshadow(self, tracks: np.ndarray, is_unreported: np.ndarray) -> np.ndarray:
        """For each, whether no trusted report has it and others are offered in its place."""
        private = np.zeros(len(tracks), bool)
        if is_unreported.any():
            about, names = self._tables.tracks[tracks], self._tables.track_names[tracks]
            is_by_name = names == about["tiebreak"]
            doubtful = is_unreported & (names != NO_NAME) & (is_by_name | about["made_up"])
            for at in np.flatnonzero(doubtful).tolist():
                if len(namesakes := _tracks_named(self._tables, names[at])) > 1:
                    private[at] = self._overshadow(tracks[at], is_by_name[at], namesakes)
        return private

    def _overshadow(self, track: int, is_by_name: bool, namesakes: np.ndarray) -> bool:
        if not is_by_name:
            return namesakes[0] != track
        made_up = self._tables.tracks["made_up"]
        trusted = namesakes[~made_up[namesakes]]
        if not made_up[track]:
            # A declaration by name stands in for its namesakes, unless each is another file.
            own, *others = self._tracks.read([track, *trusted[trusted != track][:_MOST_FILES]])
            return any(not own.location or it.location in (None, own.location) for it in others)
        # A play by name must not get round a takedown.
        return any(map(restricts, self._tracks.read(trusted)))

    def _seniority(self, track: int) -> tuple[int, str]:
        [entry] = self._tracks.read([track])
        return entry.since, entry.track_id
