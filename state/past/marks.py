"""How far the log has been read and aged."""

from msgspec import Struct

from topics.positions import LogPosition


class Mark(Struct, frozen=True):
    """It stands for the log up to a position: its forgets, and its plays before a horizon."""

    position: LogPosition = LogPosition()
    horizon: int = 0

    def covers(self, other: Mark, log: str) -> bool:
        """`log` is the plays topic's identity now, which differs only after `--accept-gap`."""
        ours, theirs = self.position, other.position
        if ours.identity != theirs.identity:
            return ours.identity == log
        reached = (ours.offsets.get(it, 0) >= offset for it, offset in theirs.offsets.items())
        return self.horizon >= other.horizon and all(reached)
