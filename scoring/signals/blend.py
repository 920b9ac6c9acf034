"""Weighted sums of signals, and the `paper` model."""

from abc import abstractmethod
from importlib import import_module

import numpy as np
from msgspec.structs import asdict

from scoring.model import Model
from scoring.request.answer import propose_sums
from scoring.request.context import Context
from scoring.signals.fast_sums import add_at
from scoring.signals.signal import Signal
from scoring.sums import Sums, clear, value_of
from state.kernel import Array, kernel
from topics.errors import InvalidRequest
from topics.requests import Request

MOST_REASONS = 3
# A signal is a reason if it gives this share of a track's score.
REASON_SHARE = 0.1
_LARGEST = 2**63 - 1


@kernel
def _scale(scores: Sums, weight: float, catalogue: int) -> None:
    """weight × (score − min) / (max − min). The minimum is 0 unless all `catalogue` score."""
    values = scores.values[: scores.state.size]
    # Such floats are in the order of their bits, which compare many at a time.
    bits, highest, lowest, scored = values.view(np.int64), 0, _LARGEST, 0
    for place in range(len(bits)):
        highest = max(highest, bits[place])
        lowest = min(lowest, bits[place] if bits[place] > 0 else _LARGEST)
        scored += bits[place] > 0
    top = np.int64(highest).view(np.float64)
    bottom = np.int64(lowest).view(np.float64) if scored == catalogue > 0 else 0.0
    span = top - bottom if top > bottom else 1.0
    for place in range(len(values)):
        values[place] = max(0.0, values[place] - bottom) / span * weight


@kernel
def _move_into(scores: Sums, totals: Sums) -> None:
    size = totals.state.size
    for place in range(scores.state.size):
        size = add_at(totals, size, scores.items[place], scores.values[place])
    totals.state.size = size
    clear(scores)


@kernel
def _take(scores: Sums, tracks: Array[int], taken: np.ndarray) -> None:
    for place in range(len(tracks)):
        taken[place] = value_of(scores, tracks[place])
    clear(scores)


class Blend(Model):
    """A weighted sum of signals, each scaled over the whole catalogue so that its best is 1."""

    # Whether the worst score of the catalogue becomes 0.
    subtracts_minimum = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._totals, self._scores = context.sums("tracks"), context.sums("tracks", "signal")

    @abstractmethod
    def parts(self, request: Request) -> list[tuple[Signal, float]]:
        """The signals and their weights."""

    def propose(self, request: Request) -> None:
        self._request, self._parts = request, [it for it in self.parts(request) if it[1] > 0]
        for signal, weight in self._parts[:1]:
            self._score(signal, weight, self._totals)
        for signal, weight in self._parts[1:]:
            self._score(signal, weight, self._scores)
            _move_into(self._scores, self._totals)
        propose_sums(self.context.tables, self.context.query, self._totals)

    def reasons(self, tracks: list[int]) -> list[list[str]]:
        """The signals that give most of each score."""
        given = np.zeros((len(self._parts), len(tracks)))
        for (signal, weight), taken in zip(self._parts, given, strict=True):
            self._score(signal, weight, self._scores)
            _take(self._scores, np.array(tracks, np.int64), taken)
        return [self._leading(shares) for shares in (given / given.sum(axis=0)).T.tolist()]

    def _leading(self, shares: list[float]) -> list[str]:
        best, *others = sorted(range(len(shares)), key=lambda it: -shares[it])[:MOST_REASONS]
        leading = [best, *(it for it in others if shares[it] >= REASON_SHARE)]
        return [self._parts[it][0].reason for it in leading]

    def _score(self, signal: Signal, weight: float, scores: Sums) -> None:
        signal.score(self._request, scores)
        catalogue = self.context.state.catalogue
        _scale(scores, float(weight), catalogue.track_count if self.subtracts_minimum else 0)


def _signal_named(name: str) -> type[Signal]:
    """`long_term_knn` is the class `LongTermKnn` of the module `long_term_knn`."""
    return getattr(import_module(f"{__package__}.{name}"), name.title().replace("_", ""))


class Paper(Blend):
    """Kamehkhosh, eq. 1 and 10: the sum of weight × (signal − min) / (max − min)."""

    takes_weights = subtracts_minimum = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._weights = asdict(context.settings.paper.weights)
        self._signals = {name: _signal_named(name)(context) for name in self._weights}

    def parts(self, request: Request) -> list[tuple[Signal, float]]:
        weights = self._weights | (request.weights or {})
        if len(weights) > len(self._signals):
            raise InvalidRequest(f"the names in weights must be among {', '.join(self._signals)}")
        return [(signal, weights[name]) for name, signal in self._signals.items()]
