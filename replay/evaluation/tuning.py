"""Search the weights and parameters of the `paper` model."""

from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from replay.evaluation.contenders import Contender, changed
from replay.evaluation.corpus import Corpus, NothingToAsk
from replay.evaluation.folds import Fold
from replay.evaluation.metrics import MISS
from replay.evaluation.protocols import Plan
from replay.evaluation.query_loop import Asker
from replay.evaluation.scores import score_lists
from replay.evaluation.signal_scores import SignalScores
from replay.evaluation.summary import Summary, summarise
from replay.progress import Progress, silent
from scoring.settings import EngineSettings, Weights

Changes = dict[str, Any]

_WEIGHTS = (0.0, 0.03, 0.1, 0.2, 0.3, 0.5, 1.0, 1.5, 2.0, 4.0, 8.0)
# A sum over earlier sessions dwarfs that over the current one, so the steps crowd towards 1.
# At 1 the signal would no longer be personal.
_ALPHAS = (0.0, 0.5, 0.8, 0.9, 0.97, 0.99)
LADDERS: dict[str, tuple[Any, ...]] = {
    "paper.repetition.strategy": ("R1", "R2", "R3", "R4"),
    "paper.repetition.only_in_mode": (False, True),
    "paper.repetition.half_life_days": (0.5, 2.0, 7.0, 30.0, 120.0, 500.0),
    "paper.repetition.popular_share": (0.01, 0.03, 0.1, 0.3),
    "paper.repetition.hours": (0.5, 1.0, 3.0, 6.0),
    "paper.repetition.time_share": (0.03, 0.1, 0.3, 0.5, 0.7),
    "paper.favorite_artists.alpha": _ALPHAS,
    "paper.favorite_artists.similarity": ("sessions", "cosine"),
    "paper.favorite_artists.own_artist": (1.0, 3.0, 10.0, 30.0),
    "paper.topics.alpha": _ALPHAS,
    # Only the ratios of weights matter, so kNN's stays.
    **{f"paper.weights.{name}": _WEIGHTS for name in Weights.__struct_fields__ if name != "knn"},
}
ROUNDS = 5
# A smaller rise is taken for chance.
LEAST_RISE = 0.001
_EARLIER_ENDS = (0.85, 0.7, 0.55, 0.4)


class Tuning(Struct):
    settings: EngineSettings
    changes: Changes
    validation_queries: int
    # The hit rate on the validation period, before and after.
    validation: list[float]
    # The models "before" and "after", on the test period.
    test: Summary


def tune(
    corpus: Corpus, plan: Plan, settings: EngineSettings, cutoff: int, progress: Progress = silent
) -> Tuning:
    """Search for the best HR@cutoff on the plays before the test period."""
    test_folds = plan.folds(corpus, since=corpus.test_start)
    folds = _validation_folds(corpus, plan)

    def before_and_after() -> Asker:
        contenders = [Contender("before", "paper"), Contender("after", "paper", changes)]
        return Asker(plan, contenders, settings, progress=progress)

    changes = _climb(SignalScores(plan, folds, settings, progress), settings, cutoff)
    # The search saw only the top of each signal, so the model itself has the last word.
    validation = score_lists(before_and_after(), folds)
    values = [hit_rate(scores["rank"].to_numpy(), cutoff) for scores in validation.scores.values()]
    if values[1] <= values[0]:
        changes, values[1] = {}, values[0]
    asker = before_and_after()
    test = summarise(score_lists(asker, test_folds), corpus, asker, "before")
    return Tuning(changed(settings, changes), changes, len(validation.queries), values, test)


def hit_rate(ranks: np.ndarray, cutoff: int) -> float:
    return float(np.mean((ranks != MISS) & (ranks <= cutoff)))


def _validation_folds(corpus: Corpus, plan: Plan) -> list[Fold]:
    """The protocol on what precedes the test period.

    A sliding window asks only four queries a user, so it is also run at some earlier ends.
    """
    folds = plan.folds(corpus.before(corpus.test_start))
    for share in _EARLIER_ENDS if plan.protocol == "sliding-window" else ():
        asked = pl.concat(fold.queries["row"] for fold in folds).implode()
        with suppress(NothingToAsk):
            for fold in plan.folds(corpus.before(int(corpus.test_start * share))):
                fold.queries = fold.queries.filter(~pl.col("row").is_in(asked))
                folds += [fold] if len(fold.queries) else []
    return folds


def _climb(signals: SignalScores, start: EngineSettings, cutoff: int) -> Changes:
    """Set one thing at a time to its best value, until nothing helps."""
    best = start
    for _ in range(ROUNDS):
        before = best
        signals.fetch([best, *(move for path in LADDERS for move in _moves(best, path))])
        highest = hit_rate(signals.ranks(best), cutoff)
        for path in LADDERS:
            moves = list(filter(signals.has, _moves(best, path)))
            values = [hit_rate(signals.ranks(move), cutoff) for move in moves]
            if max(values, default=0) > highest + LEAST_RISE:
                best, highest = moves[np.argmax(values)], max(values)
        if best == before:
            break
    values_at = {path: attrgetter(path) for path in LADDERS}
    return {path: of(best) for path, of in values_at.items() if of(best) != of(start)}


def _moves(settings: EngineSettings, path: str) -> list[EngineSettings]:
    """Another value of a parameter costs a pass of its signal, so a number goes one rung."""
    now = attrgetter(path)(settings)
    values = [value for value in LADDERS[path] if value != now]
    if isinstance(now, float) and LADDERS[path] is not _WEIGHTS:
        values = [it for it in values if it < now][-1:] + [it for it in values if it > now][:1]
    return [changed(settings, {path: value}) for value in values]
