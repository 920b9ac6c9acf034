"""Search the weights and parameters of the `paper` model."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from msgspec import Struct

from replay.contenders import Contender, changed
from replay.corpus import Corpus
from replay.evaluation import evaluate
from replay.progress import Progress, silent
from replay.protocols import Plan
from replay.summary import CUTOFFS, Summary, hit, summarise
from scoring.settings import EngineSettings, Weights

Changes = dict[str, Any]

_WEIGHTS = (0.0, 0.1, 0.3, 0.5, 1.0, 2.0, 4.0, 8.0)
# A sum over earlier sessions dwarfs that over the current one, so the steps crowd towards 1.
_ALPHAS = (0.0, 0.5, 0.8, 0.97, 0.995, 1.0)
# A number moves along its ladder. Anything else moves to any value. Only the ratios of weights
# matter, so kNN's stays.
LADDERS: dict[str, tuple[Any, ...]] = {
    **{f"paper.weights.{name}": _WEIGHTS for name in Weights.__struct_fields__ if name != "knn"},
    "paper.repetition.strategy": ("R1", "R2", "R3", "R4"),
    "paper.repetition.only_in_mode": (False, True),
    "paper.repetition.half_life_days": (0.5, 2.0, 7.0, 30.0, 120.0, 500.0),
    "paper.repetition.popular_share": (0.01, 0.03, 0.1, 0.3),
    "paper.repetition.hours": (0.5, 1.0, 3.0, 6.0),
    "paper.repetition.time_share": (0.03, 0.1, 0.3, 0.5, 0.7),
    "paper.favorite_artists.alpha": _ALPHAS,
    "paper.topics.alpha": _ALPHAS,
}
ROUNDS = 4


class Tuning(Struct):
    settings: EngineSettings
    changes: Changes
    validation_queries: int
    # The objective on the validation period, at the start and after each round that raised it.
    objective: list[float]
    # The models "before" and "after", on the test period.
    test: Summary


def tune(
    corpus: Corpus, plan: Plan, settings: EngineSettings, progress: Progress = silent
) -> Tuning:
    """Climb on the plays before the test period. That period only reports."""
    test_folds = plan.folds(corpus, since=corpus.test_start)
    folds = plan.folds(corpus.before(corpus.test_start))

    def objective(candidates: list[Changes]) -> list[float]:
        """Each one's mean of the hit rates at all cut-offs, in one pass."""
        contenders = [Contender(str(at), "paper", each) for at, each in enumerate(candidates)]
        outcome = evaluate(folds, plan, contenders, settings, progress=progress)
        rates = sum(hit(cutoff).mean() for cutoff in CUTOFFS) / len(CUTOFFS)
        return [scores.select(rates).item() for scores in outcome.scores.values()]

    best: Changes = {}
    climb: list[float] = []
    for _ in range(ROUNDS):
        moves = list(_moves(changed(settings, best)))
        current, *values = objective([best, *(best | move for move in moves)])
        climb = climb or [current]
        better = sorted(range(len(moves)), key=lambda at: -values[at])
        better = [at for at in better if values[at] > current]
        if not better:
            break
        # The best move alone, with the next best, and so on: together they may overshoot.
        taken: Changes = {}
        paths = [best | (taken := moves[at] | taken) for at in better]
        paths = [path for at, path in enumerate(paths) if path not in paths[:at]]
        values = objective(paths)
        climb.append(max(values))
        best = paths[values.index(climb[-1])]

    contenders = [Contender("before", "paper"), Contender("after", "paper", best)]
    outcome = evaluate(test_folds, plan, contenders, settings, progress=progress)
    queries = sum(len(fold.queries) for fold in folds)
    test = summarise(outcome, corpus, plan, "before")
    return Tuning(changed(settings, best), best, queries, climb, test)


def _moves(settings: EngineSettings) -> Iterator[Changes]:
    for path, ladder in LADDERS.items():
        now = attrgetter(path)(settings)
        if isinstance(now, str | bool):
            values = [value for value in ladder if value != now]
        else:
            values = [v for v in ladder if v < now][-1:] + [v for v in ladder if v > now][:1]
        yield from ({path: value} for value in values)
