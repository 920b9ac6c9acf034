"""Each signal's scores on fixed queries, so that weights are tried without asking again."""

from collections.abc import Hashable

import msgspec
import numpy as np

from replay.evaluation.contenders import Contender, only
from replay.evaluation.folds import Fold
from replay.evaluation.metrics import MISS
from replay.evaluation.protocols import Plan
from replay.evaluation.query_loop import Asker
from replay.progress import Progress
from scoring.settings import EngineSettings, Weights
from state.kernel import kernel
from topics.requests import Recommendation

# How many of a signal's best tracks are kept. The others are taken to score as the last of them.
DEPTH = 500
SCORED = np.dtype([("track", "i4"), ("score", "f4")])

# A signal's name, and its parameters if it has any.
_Key = tuple[str, Hashable]


@kernel
def _ranks(
    signals: tuple[np.ndarray, ...], weights: np.ndarray, answers: np.ndarray, tracks: int
) -> np.ndarray:
    """Each answer's rank by the weighted sum of the signals, in the middle of its ties."""
    ranks, totals = np.full(len(answers), MISS), np.zeros(tracks, np.float32)
    used = np.flatnonzero(weights)
    for query, answer in enumerate(answers):
        for signal in used:
            for entry in signals[signal][query]:
                totals[entry.track] += weights[signal] * entry.score
        own, above, level = totals[answer], 0, 0
        for signal in used:
            for entry in signals[signal][query]:
                above += totals[entry.track] > own
                level += totals[entry.track] == own
                totals[entry.track] = 0
        if own > 0:
            ranks[query] = 1 + above + level // 2
    return ranks


def _keys(settings: EngineSettings) -> list[_Key]:
    return [(name, getattr(settings.paper, name, None)) for name in Weights.__struct_fields__]


class SignalScores:
    def __init__(
        self, plan: Plan, folds: list[Fold], settings: EngineSettings, progress: Progress
    ) -> None:
        unpadded = msgspec.structs.replace(settings, padding=False)
        self._asker = Asker(plan, [], unpadded, progress=progress, length=DEPTH, keep=self._row)
        self._folds, self._labels = folds, folds[0].corpus.labels
        self._answers = np.concatenate([fold.queries["track"] for fold in folds])
        self._scores: dict[_Key, np.ndarray] = {}

    def fetch(self, candidates: list[EngineSettings]) -> None:
        """Hold the signals of just these settings, asking for new ones in one pass."""
        wanted = dict.fromkeys(key for settings in candidates for key in _keys(settings))
        self._scores = {key: scores for key, scores in self._scores.items() if key in wanted}
        new = {repr(key): key for key in wanted if key not in self._scores}
        self._asker.contenders = [
            Contender(label, "paper", only({name: 1}) | ({f"paper.{name}": own} if own else {}))
            for label, (name, own) in new.items()
        ]
        self._scores |= {key: np.zeros((len(self._answers), DEPTH), SCORED) for key in new.values()}
        done = 0
        for answers in self._asker.ask(self._folds) if new else ():
            for label, rows in answers.lists.items():
                for query, row in enumerate(rows, done):
                    self._scores[new[label]][query, : len(row)] = row
            done += len(answers.queries)

    def has(self, settings: EngineSettings) -> bool:
        return all(key in self._scores for key in _keys(settings))

    def ranks(self, settings: EngineSettings) -> np.ndarray:
        signals = tuple(self._scores[key] for key in _keys(settings))
        weights = np.array(msgspec.structs.astuple(settings.paper.weights), np.float32)
        return _ranks(signals, weights, self._answers, len(self._labels.track_ids))

    def _row(self, tracks: list[Recommendation]) -> np.ndarray:
        row, numbers = np.empty(len(tracks), SCORED), self._labels.numbers
        row["track"] = [numbers[track.track_id] for track in tracks]
        row["score"] = [track.score for track in tracks]
        if len(row) == DEPTH:
            row["score"] -= row["score"][-1]
        return row
