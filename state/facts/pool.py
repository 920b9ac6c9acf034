"""The ids of one kind of thing, which are used again once they are given back."""

import numpy as np

from state.tables import NONE, Tables


class Pool:
    """What is free is not stored: a restored state says what it uses, with `keep_only`."""

    def __init__(self, tables: Tables, kind: str) -> None:
        self._tables, self._kind = tables, kind
        self._free, self._count = np.zeros(0, np.int32), 0

    def take(self, count: int) -> np.ndarray:
        """Ids whose rows are blank."""
        reused, first = min(count, self._count), self._tables.length(self._kind)
        self._count -= reused
        ids = np.arange(first - reused, first + count - reused)
        ids[:reused] = self._free[self._count : self._count + reused]
        if reused < count:
            self._tables.extend(self._kind, first + count - reused)
            self._unlink(slice(first, None))
        return ids

    def give(self, ids: np.ndarray) -> None:
        """Blank these rows, and free their memory."""
        if not len(ids):
            return
        self._tables.zero(self._kind, ids)
        self._unlink(ids)
        stop = self._count + len(ids)
        if stop > len(self._free):
            self._free = np.resize(self._free, 2 * stop)
        self._free[self._count : stop], self._count = ids, stop

    def keep_only(self, used: np.ndarray) -> None:
        free = np.ones(self._tables.length(self._kind), bool)
        free[used] = False
        self.give(np.flatnonzero(free))

    def _unlink(self, ids: np.ndarray | slice) -> None:
        tables = self._tables
        if self._kind == "tracks":
            tables.tracks["artist"][ids] = tables.track_tagset[ids] = NONE
        elif self._kind == "artists":
            tables.artist_tagset[ids] = NONE
