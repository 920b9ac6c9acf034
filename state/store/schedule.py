"""When a checkpoint is worth its cost."""

import time

from state.facts.batch import Batch
from topics.messages import Forget

# Replaying a batch has a fixed cost, about that of this many bytes of plays.
_BATCH_BYTES = 2000
# And replaying a play's ageing costs about as much as this many.
_AGEING_BYTES = 50
_SMALLEST_TAIL = 8 << 20
_TAIL_SHARE = 0.2
# A worker that is far behind the log would soon have to write its checkpoint again.
_SMALLEST_TAIL_BEHIND = 512 << 20
_OLDEST_SECONDS = 3600
# Resting four times as long as the last one took keeps checkpoints under a fifth of the time.
_REST_RATIO = 4
_SHORTEST_REST = 1.0


class Schedule:
    def __init__(self) -> None:
        # Bytes of journal, and forgets among them, that no checkpoint holds yet.
        self.tail = self.forgets = 0
        self._covered = (0, 0)
        self._began = self._rests_until = 0.0

    def note(self, batch: Batch, size: int) -> None:
        self.tail += size + _BATCH_BYTES
        # A forget of an unknown user counts too: it puts the name in the journal.
        self.forgets += sum(type(part) is Forget for part in batch)

    def note_ageing(self, plays: int) -> None:
        self.tail += plays * _AGEING_BYTES + _BATCH_BYTES

    def is_due(self, checkpoint_size: int, checkpoint_age: float, behind: bool = False) -> bool:
        if not self.tail or time.monotonic() < self._rests_until:
            return False
        is_long = self.is_long(checkpoint_size, behind)
        return self.forgets > 0 or is_long or checkpoint_age > _OLDEST_SECONDS

    def is_long(self, checkpoint_size: int, behind: bool) -> bool:
        if behind:
            return self.tail > max(_SMALLEST_TAIL_BEHIND, checkpoint_size)
        return self.tail > max(_SMALLEST_TAIL, _TAIL_SHARE * checkpoint_size)

    def begin(self) -> None:
        self._covered, self._began = (self.tail, self.forgets), time.monotonic()

    def end(self) -> None:
        self.tail -= self._covered[0]
        self.forgets -= self._covered[1]
        now = time.monotonic()
        self._rests_until = now + max(_SHORTEST_REST, _REST_RATIO * (now - self._began))
