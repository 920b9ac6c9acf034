"""The network that scores candidates: two hidden layers, and a softmax over the shortlist.

The request's features set a gate on each feature of the candidates, so that one kind of evidence
can count while an album plays, and another while a playlist is shuffled.
"""

import math

import numpy as np

from scoring.hybrid.evidence import shortlisted
from scoring.hybrid.features import CONTEXT_WIDTH, WIDTH, features_of
from scoring.hybrid.layout import DeclaredEvidence, weigh
from scoring.hybrid.weights import FIRST_UNITS, Weights
from scoring.request.answer import likely_winners, propose
from scoring.request.query import Query
from state.kernel import (
    Array,
    Column,
    KernelArrays,
    affine,
    empty,
    f4,
    f8,
    float32,
    kernel,
    rectified_layer,
    routine,
    weighted_sums,
)
from state.tables import Tables

_UNITS_AT_ONCE = 16  # in `affine`
_LEAST_LOGIT = float32(-60)


class Network(KernelArrays):
    first = Column(f4, per="first")
    context = Column(f4, per="context")
    gates = Column(f4, per="gates")
    gates_bias = Column(f4, per="gates_bias")
    first_bias = Column(f4, per="first_bias")
    second = Column(f4, per="second")
    second_bias = Column(f4, per="second_bias")
    output = Column(f4, per="output")

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        for name, values in weights.items():
            if name.startswith("gates"):
                values = np.pad(
                    values, [(0, 0)] * (values.ndim - 1) + [(0, -WIDTH % _UNITS_AT_ONCE)]
                )
            self.extend(name, values.size)
            getattr(self, name)[:] = values.ravel()


@routine
def _logits(network: Network, context: Array[float], features: Array[float]) -> Array[float]:
    bias = affine(network.context, network.first_bias, context)
    gates, first = affine(network.gates, network.gates_bias, context), network.first.copy()
    for feature in range(WIDTH):
        weights, gate = first[feature * FIRST_UNITS :], gates[feature]
        for unit in range(FIRST_UNITS):
            weights[unit] *= gate
    hidden = rectified_layer(first, bias, features, WIDTH)
    hidden = rectified_layer(network.second, network.second_bias, hidden, FIRST_UNITS)
    return weighted_sums(network.output, hidden)


@kernel
def logits_of(network: Network, context: Array[float], features: Array[float]) -> Array[float]:
    return _logits(network, context, features)


@kernel
def rank(tables: Tables, query: Query, evidence: DeclaredEvidence, network: Network) -> None:
    """Propose the shortlist, each track with its chance of being next."""
    features = features_of(tables, query, evidence)
    slots = shortlisted(evidence)
    logits = _logits(network, features[:CONTEXT_WIDTH], features[CONTEXT_WIDTH:])[: len(slots)]
    top, total, chances = float32(-math.inf), 0.0, empty(len(slots), f8)
    for logit in logits:
        top = max(top, logit)
    for row in range(len(slots)):
        chances[row] = math.exp(max(_LEAST_LOGIT, logits[row] - top))
        total += chances[row] * (row < evidence.progress.rivals)
    for row in range(len(slots)):
        evidence.values[row] = chances[row] / total
    weigh(tables, query, evidence)
    chances = evidence.values[: len(slots)]
    low = likely_winners(query, chances, query.asked.wanted)
    for row, slot in enumerate(slots):
        if chances[row] >= low:
            propose(tables, query, evidence.candidates[slot].track, chances[row])
