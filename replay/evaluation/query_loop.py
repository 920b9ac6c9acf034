"""Ask, then learn: the loop that every protocol runs, in process or through a worker."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from itertools import islice, repeat
from time import perf_counter
from typing import Any, Protocol

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from replay.evaluation.contenders import Contender, changed
from replay.evaluation.folds import Fold
from replay.evaluation.learners import Learners
from replay.evaluation.protocols import Plan
from replay.progress import Progress, silent
from scoring.engine import Engine
from scoring.lineup import Lineup
from scoring.settings import EngineSettings
from state.facts.batch import Batch
from topics.errors import InvalidRequest
from topics.requests import Recommendation, Reply, Request

LIST_LENGTH = 100
# How many lists are held at once.
_CHUNK = 2000


class Target(Protocol):
    """An engine, or a worker that stands for one."""

    def apply(self, batch: Batch) -> object: ...

    def recommend(self, request: Request) -> Reply: ...


OpenTarget = Callable[[EngineSettings], AbstractContextManager[Target]]


class Answers(Struct):
    """Some queries of a fold, with what was kept of each contender's lists, and their times."""

    fold: Fold
    queries: pl.DataFrame
    lists: dict[str, list[Any]]
    seconds: dict[str, list[float]]


def _track_ids(tracks: list[Recommendation]) -> list[str]:
    return [track.track_id for track in tracks]


class Asker(Struct):
    """Puts every query to every contender, in one pass."""

    plan: Plan
    contenders: list[Contender]
    settings: EngineSettings
    # By default, an engine in this process.
    open_target: OpenTarget | None = None
    progress: Progress = silent
    length: int = LIST_LENGTH
    keep: Callable[[list[Recommendation]], Any] = _track_ids
    # Users' models, for such an engine.
    own: dict[str, Any] = {}

    def ask(self, folds: list[Fold]) -> Iterator[Answers]:
        # Each contender names its model, so variants have no say.
        settings, done = replace(self.plan.in_force(self.settings), variants={}), 0
        total = sum(len(fold.queries) for fold in folds)
        for fold in folds:
            # What a model learns in one fold holds the answers of another.
            own = deepcopy(self.own) if len(folds) > 1 else self.own
            with (
                self.open_target(settings)
                if self.open_target
                else nullcontext(Engine(settings, lineup=Lineup(settings, own)))
            ) as target:
                for answers in self._ask(fold, target, Learners(own.values())):
                    yield answers
                    self.progress("Asking", done := done + len(answers.queries), total)

    def _ask(self, fold: Fold, target: Target, learners: Learners) -> Iterator[Answers]:
        """Teach an empty target what precedes each query, and then put it."""
        lessons = _warm_up(fold, target, learners, self.progress)
        variants = {it.label: _variant(target, it) for it in self.contenders if it.changes}
        models = [(it.label, it.model, variants.get(it.label, target)) for it in self.contenders]
        # A model's first answer loads its kernels, which is no part of its time.
        first = next(fold.requests(self.length, self.plan.mode))
        for _, first.model, engine in models:
            engine.recommend(first)
        steps = zip(fold.requests(self.length, self.plan.mode), lessons, strict=False)
        for queries in fold.queries.iter_slices(max(1, _CHUNK // len(models))):
            lists: dict[str, list[Any]] = {label: [] for label, _, _ in models}
            seconds: dict[str, list[float]] = {label: [] for label in lists}
            for request, lesson in islice(steps, len(queries)):
                if lesson:
                    target.apply(lesson)
                    learners.teach(lesson)
                    for variant in variants.values():
                        variant.context.grow()
                for label, request.model, engine in models:
                    start = perf_counter()
                    reply = engine.recommend(request)
                    seconds[label].append(perf_counter() - start)
                    lists[label].append(self.keep(reply.tracks))
            yield Answers(fold, queries, lists, seconds)


def _warm_up(fold: Fold, target: Target, learners: Learners, progress: Progress) -> Iterator[Batch]:
    """Teach what precedes the first query, and return what is to be learned before each."""
    positions = fold.queries["position"].to_numpy()
    if fold.training is None:
        learned, lessons = np.arange(positions[0]), fold.corpus.lessons(positions)
    else:
        learned, lessons = fold.training["position"].unique().sort().to_numpy(), repeat([])
    for batch, done in fold.corpus.batches(learned):
        target.apply(batch)
        learners.teach(batch)
        progress("Learning", done, len(learned))
    return lessons


def _variant(target: Target, contender: Contender) -> Engine:
    """An engine with the contender's own settings, on the target's state."""
    if not isinstance(target, Engine):
        raise InvalidRequest(f"{contender.label}: with --broker, give settings by --config")
    settings = changed(target.settings, contender.changes)
    return Engine(settings, target.state, Lineup(settings, {}))
