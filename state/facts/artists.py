"""Artists, by their folded names. One exists while a track is theirs."""

from collections.abc import Iterable
from typing import cast

import numpy as np

from state.facts.change_log import ChangeLog
from state.facts.lookup import enter, leave
from state.facts.names import stable_hash
from state.facts.tags import Tagsets
from state.tables import ARTISTS, NONE, Tables

# What players write for a missing artist. Such tracks have nothing in common.
NO_ARTIST = {"", "[unknown]", "<unknown>", "unknown artist", "[unknown artist]", "various artists"}


class Artists:
    def __init__(self, tables: Tables, tagsets: Tagsets, changes: ChangeLog) -> None:
        self._tables, self._tagsets, self._changes = tables, tagsets, changes
        # What is stored. A place is an internal id; None is one that is no longer used.
        self.names: list[str | None] = []
        self.ids: dict[str, int] = {}

    def reindex(self) -> None:
        self.ids = {name: artist for artist, name in enumerate(self.names) if name is not None}

    def intern(self, name: str) -> int:
        if name in NO_ARTIST:
            return NONE
        artist = self.ids.setdefault(name, len(self.names))
        if artist == len(self.names):
            self.names.append(name)
            self._tables.extend("artists", len(self.names))
            self._tables.artists["tiebreak"][artist] = stable_hash(name)
            enter(self._tables, ARTISTS, np.array([artist]))
            self._changes.add(self._tables.artists["tiebreak"][[artist]])
            self.retag(name)
        return artist

    def retag(self, name: str) -> None:
        self._tables.artist_tagset[self.ids[name]] = self._tagsets.of("artist:" + name)

    def tracks_of(self, name: str) -> list[int]:
        """The most widely heard first."""
        return self._tables.hits[self.ids[name]]["item"].tolist() if name in self.ids else []

    def release(self, artists: Iterable[int]) -> None:
        """Erase the names of those of these that have no track."""
        tables = self._tables
        for artist in set(artists) - {NONE}:
            if not tables.hits.size(artist):
                del self.ids[cast(str, self.names[artist])]
                self.names[artist] = None
                leave(tables, ARTISTS, np.array([artist]))
                self._changes.add(tables.artists["tiebreak"][[artist]])
                tables.artists["tiebreak"][artist], tables.artist_tagset[artist] = 0, NONE
