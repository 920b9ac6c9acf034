"""Artists, by the hashes of their folded names. One exists while a track is theirs."""

from collections.abc import Sequence

import numpy as np

from state.facts.blake import stable_hashes
from state.facts.change_log import ChangeLog
from state.facts.names import NO_ARTIST, stable_hash
from state.facts.register import Register
from state.facts.tags import Tagsets
from state.tables import ARTISTS, NONE, Tables


class Artists:
    def __init__(self, tables: Tables, tagsets: Tagsets, changes: ChangeLog) -> None:
        self._tables, self._tagsets, self._changes = tables, tagsets, changes
        self.register = Register(tables, ARTISTS, str)

    def named(self, name: str) -> int:
        """The artist with this folded name, or NONE."""
        return self.register.find(stable_hash(name))

    def intern(self, names: Sequence[str]) -> np.ndarray:
        real = [name for name in dict.fromkeys(names) if name not in NO_ARTIST]
        artists, places = self.register.intern(keys := stable_hashes(real))
        if places:
            new = [real[at] for at in places]
            self._tables.artist_tagset[artists[places]] = self._tagsets.of("artist", new)
            self._changes.add(keys[places])
        ids = dict(zip(real, artists.tolist(), strict=True))
        return np.array([ids.get(name, NONE) for name in names])

    def retag(self, name: str) -> None:
        if (artist := self.named(name)) != NONE:
            self._tables.artist_tagset[artist] = self._tagsets.of("artist", [name]).item()

    def tracks_of(self, name: str) -> list[int]:
        """The most widely heard first."""
        artist = self.named(name)
        return [] if artist == NONE else self._tables.hits[artist]["item"].tolist()

    def release(self, artists: np.ndarray) -> None:
        """Erase those of these that have no track."""
        gone = [it for it in set(artists.tolist()) - {NONE} if not self._tables.hits.size(it)]
        if gone:
            self._changes.add(self._tables.artists["tiebreak"][np.array(gone)])
            self.register.remove(np.array(gone))
