"""Weighted sums of signals, and the `paper` model."""

from abc import abstractmethod
from importlib import import_module

import numpy as np
from msgspec.structs import asdict

from scoring.model import Model
from scoring.request.answer import propose_sums
from scoring.request.context import Context
from scoring.signals.signal import Signal
from scoring.sums import Sums
from state.kernel import kernel, routine, unsigned
from topics.errors import InvalidRequest
from topics.requests import Request

MOST_REASONS = 3
# A signal is a reason if it gives this share of a track's score.
REASON_SHARE = 0.1
_LARGEST = 2**63 - 1


@routine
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
def _pour(scores: Sums, weight: float, catalogue: int, totals: Sums) -> None:
    """Scale and empty the scores. Until `_drain`, the totals' values are by track, not by place."""
    _scale(scores, weight, catalogue)
    size, by_track, tracks, places = totals.state.size, totals.values, totals.items, scores.places
    for place in range(scores.state.size):
        track, score = unsigned(scores.items[place]), scores.values[place]
        before = by_track[track]
        by_track[track], tracks[unsigned(size)], places[track] = before + score, track, 0
        size += (before == 0) & (score > 0)
    totals.state.size, scores.state.size = size, 0


@kernel
def _drain(totals: Sums, scores: Sums) -> None:
    """Move the totals to the empty scores, to be read by place only."""
    for place in range(totals.state.size):
        track = unsigned(totals.items[place])
        scores.items[place], scores.values[place] = track, totals.values[track]
        totals.values[track] = 0
    scores.state.size, totals.state.size = totals.state.size, 0


class Blend(Model):
    """A weighted sum of signals, each scaled over the whole catalogue so that its best is 1."""

    # Whether the worst score of the catalogue becomes 0.
    subtracts_minimum = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._totals, self._scores = context.sums("tracks", "blend"), context.sums("tracks")

    @abstractmethod
    def parts(self, request: Request) -> list[tuple[Signal, float]]:
        """The signals and their weights."""

    def propose(self, request: Request) -> None:
        self._request, self._parts = request, [it for it in self.parts(request) if it[1] > 0]
        for signal, weight in self._parts:
            self._add(signal, weight)
        _drain(self._totals, self._scores)
        propose_sums(self.context.tables, self.context.query, self._scores)

    def reasons(self, tracks: list[int]) -> list[list[str]]:
        """The signals that give most of each score."""
        given = np.zeros((len(self._parts), len(tracks)))
        for (signal, weight), taken in zip(self._parts, given, strict=True):
            self._add(signal, weight)
            taken[:] = self._totals.values[np.array(tracks, np.int64)]
            _drain(self._totals, self._scores)
            self._scores.state["size"] = 0
        return [self._leading(shares) for shares in (given / given.sum(axis=0)).T.tolist()]

    def _leading(self, shares: list[float]) -> list[str]:
        best, *others = sorted(range(len(shares)), key=lambda it: -shares[it])[:MOST_REASONS]
        leading = [best, *(it for it in others if shares[it] >= REASON_SHARE)]
        return [self._parts[it][0].reason for it in leading]

    def _add(self, signal: Signal, weight: float) -> None:
        signal.score(self._request, self._scores)
        catalogue = self.context.state.catalogue.track_count if self.subtracts_minimum else 0
        _pour(self._scores, float(weight), catalogue, self._totals)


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
