"""The ways in which reports spell each track, and which of them came first."""

from bisect import bisect_left, insort
from typing import Any, cast

import numpy as np

from state.facts.batch import Mention
from state.facts.lookup import Lookup
from state.facts.sightings import first_sightings
from state.tables import FROM_LISTENER, NONE, Tables

# Whether only listeners sent it and which fields it has; its first sighting; a tiebreak; its id.
_Entry = tuple[tuple[bool, ...], int, str, int]
_AFTER_ALL = 1 << 63


class Spellings:
    """A mention lasts while a report or a resend has it, and counts only for its reports."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        # What is stored. A place is an internal id; None is one that is no longer used.
        self.mentions: list[Mention | None] = []
        # What `reindex` derives. A track has one mention, or several in order, or none.
        self.lookup = Lookup()
        self._only: dict[int, int] = {}
        self._several: dict[int, list[_Entry]] = {}

    def reindex(self) -> None:
        used = [mention for mention, it in enumerate(self.mentions) if it is not None]
        self.lookup.put(list(filter(None, self.mentions)), used)
        about = self._tables.mentions
        counted = np.flatnonzero(about["earliest"] != NONE)
        for mention, track in zip(counted.tolist(), about["track"][counted].tolist(), strict=True):
            self._place(track, mention)

    def add(self, mentions: list[Mention], tracks: list[int], sighting: int) -> None:
        """New mentions. Until `review`, a track's first one is taken to have this sighting."""
        first = len(self.mentions)
        self.mentions += mentions
        self.lookup.put(mentions, ids := range(first, len(self.mentions)))
        self._tables.extend("mentions", len(self.mentions))
        about = self._tables.mentions[first:]
        about["track"] = tracks
        about["earliest"] = [
            sighting
            if track not in self._several and self._only.setdefault(track, mention) == mention
            else NONE
            for mention, track in zip(ids, tracks, strict=True)
        ]

    def spelled(self, ids: np.ndarray) -> list[Mention]:
        return cast(list[Mention], list(map(self.mentions.__getitem__, ids.tolist())))

    def has_any(self, track: int) -> bool:
        return track in self._only or track in self._several

    def leading(self, track: int) -> list[tuple[int, Any]]:
        """The first sighting and mention of each shape that the track has, oldest first."""
        if (only := self._only.get(track)) is not None:
            return [(self._first_sighting(only), self.mentions[only])]
        entries, leaders, place = self._several.get(track, ()), [], 0
        while place < len(entries):
            leaders.append(entries[place][1:])
            place = bisect_left(entries, (entries[place][0], _AFTER_ALL), place)
        return [(sighting, self.mentions[mention]) for sighting, _, mention in sorted(leaders)]

    def review(self, mentions: np.ndarray) -> list[int]:
        """Take note of these mentions' reports. Returns the tracks that may be described anew."""
        about, changed = self._tables.mentions, []
        firsts, earliest = first_sightings(self._tables, mentions).tolist(), about["earliest"]
        for mention, new, (old, track, resends) in zip(
            mentions.tolist(), firsts, about[mentions].tolist(), strict=True
        ):
            trusted = 0 <= old < FROM_LISTENER and 0 <= new < FROM_LISTENER
            if trusted and track in self._only:
                earliest[mention] = new
            elif new != old:
                if old != NONE:
                    self._remove(track, mention)
                # A bare id, as in most playlists, adds nothing to what a trusted report says.
                if any(cast(Mention, self.mentions[mention])[1:]) or not self._is_trusted(track):
                    changed.append(track)
                earliest[mention] = new
                if new != NONE:
                    self._place(track, mention)
            if new == NONE and not resends:
                self.lookup.put([self.mentions[mention]], [NONE])
                self.mentions[mention] = None
        return changed

    def _is_trusted(self, track: int) -> bool:
        if track in self._several:
            return self._several[track][0][1] < FROM_LISTENER
        return track in self._only and self._first_sighting(self._only[track]) < FROM_LISTENER

    def _first_sighting(self, mention: int) -> int:
        return self._tables.mentions.item(mention)[0]

    def _entry(self, mention: int) -> _Entry:
        spelled: Any = self.mentions[mention]
        sighting = self._first_sighting(mention)
        return (sighting >= FROM_LISTENER, *map(bool, spelled)), sighting, repr(spelled), mention

    def _place(self, track: int, mention: int) -> None:
        if track in self._only:
            self._several[track] = [self._entry(self._only.pop(track))]
        if track in self._several:
            insort(self._several[track], self._entry(mention))
        else:
            self._only[track] = mention

    def _remove(self, track: int, mention: int) -> None:
        if self._only.pop(track, None) is None:
            entries = self._several[track]
            del entries[bisect_left(entries, self._entry(mention))]
            if len(entries) == 1:
                self._only[track] = self._several.pop(track)[0][-1]
