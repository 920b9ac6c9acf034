"""A user's own model, as one of the engine's."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from scoring.own.view import View
from scoring.request.context import Context
from scoring.signals.signal import Signal
from scoring.sums import Sums, add
from state.kernel import Array, kernel
from state.tables import NONE
from topics.errors import SegueError
from topics.requests import Request


class OwnModel(Protocol):
    def score(self, view: View) -> Mapping[str, float]:
        """A score for some tracks, by id. Unknown ids, and scores of 0 or less, are passed over."""


class ModelFailed(SegueError):
    """Its `__cause__` is the model's exception, whose text is not for listeners to read."""

    code = "model_failed"


@kernel
def _add_all(sums: Sums, tracks: Array[int], scores: np.ndarray) -> None:
    for at, track in enumerate(tracks):
        if track != NONE and scores[at] > 0:
            add(sums, track, scores[at])


class Adapter(Signal):
    reason = "picked for you"

    def __init__(self, context: Context, name: str, model: OwnModel) -> None:
        super().__init__(context)
        self._name, self._model = name, model
        self.reason = getattr(model, "reason", self.reason)

    def score(self, request: Request, tracks: Sums) -> None:
        try:
            given = self._model.score(View(self.context, request))
            ids, scores = list(map(str, given.keys())), np.fromiter(given.values(), float)
            if not (np.abs(scores) < 1e100).all():
                raise ValueError("a score is NaN, infinite, or beyond 1e100")
        except (Exception, SystemExit) as problem:
            raise ModelFailed(
                f"the model {self._name} failed with {type(problem).__name__}"
            ) from problem
        found, missed = self.context.names.by_id(ids)
        for place in missed:
            found[place] = next(iter(self.context.names.tracks(ids[place])), NONE)
        _add_all(tracks, found, scores)
