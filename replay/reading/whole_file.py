"""Questions about a whole file, asked while only a piece of it is in memory."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from replay.reading.errors import UnreadableFile


class WholeFile:
    """One reading of a file, in which each piece is answered from the pieces so far.

    If the rest of the file changes an answer, the reading is not `settled`. The file is then read
    again, with answers from the totals of the `earlier` reading.
    """

    def __init__(self, earlier: WholeFile | None = None) -> None:
        self.totals: dict[str, list[int]] = {}
        self._earlier = earlier.totals if earlier else {}
        self._verdicts: dict[str, Callable[..., bool]] = {}
        self._answers: dict[str, set[bool]] = defaultdict(set)
        # What a piece leaves for the next.
        self.carried: dict[str, Any] = {}
        self.refusal: UnreadableFile | None = None

    def decide(self, question: str, verdict: Callable[..., bool], *counts: float) -> bool:
        """`verdict` of the file's totals, of which this piece has `counts`."""
        before = self.totals.get(question, [0] * len(counts))
        self.totals[question] = [a + int(b) for a, b in zip(before, counts, strict=True)]
        answer = verdict(*self._earlier.get(question, self.totals[question]))
        self._verdicts[question] = verdict
        self._answers[question].add(answer)
        return answer

    def anywhere(self, question: str, here: bool) -> bool:
        return self.decide(question, bool, here)

    def refuse(self, problem: UnreadableFile) -> None:
        """It may rest on an answer, so it stands only if this reading is settled."""
        self.refusal = self.refusal or problem

    @property
    def settled(self) -> bool:
        return all(
            answers == {self._verdicts[question](*self.totals[question])}
            for question, answers in self._answers.items()
        )
