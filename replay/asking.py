"""Ask, then learn: the loop that every protocol runs, in process or through a worker."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice, repeat
from time import perf_counter
from typing import Any, Protocol

import numpy as np
import polars as pl
from msgspec import Struct

from replay.contenders import Contender, changed
from replay.folds import Fold
from replay.progress import Progress
from scoring.engine import Engine
from scoring.settings import EngineSettings
from state.batch import Batch
from topics.errors import InvalidRequest
from topics.requests import Reply, Request

LIST_LENGTH = 100
# How many lists are held at once.
_CHUNK = 2000


class Target(Protocol):
    """An engine, or a worker that stands for one."""

    def apply(self, batch: Batch) -> object: ...

    def recommend(self, request: Request) -> Reply: ...


OpenTarget = Callable[[EngineSettings], AbstractContextManager[Target]]


def in_process(settings: EngineSettings) -> AbstractContextManager[Target]:
    return nullcontext(Engine(settings))


class Answers(Struct):
    """Some queries of a fold, with each contender's lists of track ids and their times."""

    queries: pl.DataFrame
    lists: dict[str, list[list[str]]]
    seconds: dict[str, list[float]]


def ask(
    fold: Fold, target: Target, contenders: list[Contender], mode: Any, progress: Progress
) -> Iterator[Answers]:
    """Teach an empty target what precedes each query of the fold, and put it to each contender."""
    lessons = _warm_up(fold, target, progress)
    variants = {each.label: _variant(target, each) for each in contenders if each.changes}
    askers = [(each.label, each.model, variants.get(each.label, target)) for each in contenders]
    # A model's first answer loads its kernels, which is no part of its time.
    for _, model, asker in askers:
        first = next(fold.requests())
        first.model, first.mode = model, mode
        asker.recommend(first)
    steps = zip(fold.requests(), lessons, strict=False)
    for queries in fold.queries.iter_slices(max(1, _CHUNK // len(askers))):
        lists: dict[str, list[list[str]]] = {each.label: [] for each in contenders}
        seconds: dict[str, list[float]] = {label: [] for label in lists}
        for request, lesson in islice(steps, len(queries)):
            if lesson:
                target.apply(lesson)
                for variant in variants.values():
                    variant.context.grow()
            request.n, request.mode = LIST_LENGTH, mode
            for label, request.model, asker in askers:
                start = perf_counter()
                reply = asker.recommend(request)
                seconds[label].append(perf_counter() - start)
                lists[label].append([track.track_id for track in reply.tracks])
        yield Answers(queries, lists, seconds)


def _warm_up(fold: Fold, target: Target, progress: Progress) -> Iterator[Batch]:
    """Teach what precedes the first query, and return what is to be learned before each."""
    positions = fold.queries["position"].to_numpy()
    if fold.training is None:
        learned, lessons = np.arange(positions[0]), fold.corpus.lessons(positions)
    else:
        learned, lessons = fold.training["position"].unique().sort().to_numpy(), repeat([])
    for batch, done in fold.corpus.batches(learned):
        target.apply(batch)
        progress("Learning", done, len(learned))
    return lessons


def _variant(target: Target, contender: Contender) -> Engine:
    """An engine with the contender's own settings, on the target's state."""
    if not isinstance(target, Engine):
        raise InvalidRequest(f"{contender.label}: with --broker, give settings by --config")
    return Engine(changed(target.settings, contender.changes), target.state)
