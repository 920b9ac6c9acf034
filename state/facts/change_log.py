"""The latest changes to the catalogue, for those who keep something that follows from it."""

import numpy as np

_KEPT = 1 << 16


class ChangeLog:
    """The tiebreaks of tracks and artists. It is not stored."""

    def __init__(self) -> None:
        self.count = 0
        self._ring = np.zeros(_KEPT, np.int64)

    def add(self, tiebreaks: np.ndarray) -> None:
        self.count += len(tiebreaks)
        kept = tiebreaks[-_KEPT:]
        self._ring[np.arange(self.count - len(kept), self.count) % _KEPT] = kept

    def since(self, count: int) -> np.ndarray | None:
        """What has changed since the log had this count, or None if that is too long ago."""
        if self.count - count > _KEPT:
            return None
        return self._ring[np.arange(count, self.count) % _KEPT]
