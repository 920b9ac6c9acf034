"""The network that scores candidates: two hidden layers, and a softmax over the shortlist."""

import math

import numpy as np

from scoring.heap import bracket
from scoring.hybrid.evidence import Evidence
from scoring.hybrid.features import ROWS_AT_ONCE, WIDTH, describe
from scoring.hybrid.weights import FIRST_UNITS, SECOND_UNITS, Weights
from scoring.request.query import SKIP_PENALTY, Query, propose, skip_penalty
from state.kernel import kernel, routine
from state.runtime.lanes import LANES, add_product, dot, load, positive_part, spread, store
from state.runtime.rows import Array
from state.runtime.table import Column, Table
from state.tables import DAY, NONE, SKIP, Tables

# A skip among a listener's latest reports, within a day, counts a second time.
LATEST_REPORTS = 100
_LEAST_LOGIT = np.float32(-60)


class Network(Table):
    first = Column("f4", per="first")
    context = Column("f4", per="context")
    first_bias = Column("f4", per="first_bias")
    second = Column("f4", per="second")
    second_bias = Column("f4", per="second_bias")
    output = Column("f4", per="output")

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        for name, values in weights.items():
            self.extend(name, values.size)
            getattr(self, name)[:] = values.ravel()


@routine
def _layer(weights: Array, bias: Array, inputs: Array, width: int) -> Array:
    """max(0, inputs @ weights + bias), four rows by sixteen units at a time, in registers."""
    units, rows = len(bias), len(inputs) // width
    outputs = np.empty(rows * units, np.float32)
    for row in range(0, rows, ROWS_AT_ONCE):
        four = inputs[row * width :]
        for unit in range(0, units, LANES):
            first = second = third = fourth = load(bias, unit)
            for at in range(width):
                weight = load(weights, at * units + unit)
                first = add_product(first, weight, spread(four[np.uint64(at)]))
                second = add_product(second, weight, spread(four[np.uint64(at + width)]))
                third = add_product(third, weight, spread(four[np.uint64(at + 2 * width)]))
                fourth = add_product(fourth, weight, spread(four[np.uint64(at + 3 * width)]))
            for step, total in enumerate((first, second, third, fourth)):
                store(outputs, (row + step) * units + unit, positive_part(total))
    return outputs


@routine
def _logits(network: Network, context: Array, features: Array) -> Array:
    bias = np.empty(FIRST_UNITS, np.float32)
    for unit in range(0, FIRST_UNITS, LANES):
        total = load(network.first_bias, unit)
        for at, value in enumerate(context):
            total = add_product(
                total, load(network.context, at * FIRST_UNITS + unit), spread(value)
            )
        store(bias, unit, total)
    hidden = _layer(network.first, bias, features, WIDTH)
    hidden = _layer(network.second, network.second_bias, hidden, FIRST_UNITS)
    logits = np.empty(len(features) // WIDTH, np.float32)
    for row in range(len(logits)):
        logits[row] = dot(load(hidden, row * SECOND_UNITS), load(network.output, 0))
    return logits


@kernel
def logits_of(network: Network, context: Array, features: Array) -> Array:
    return _logits(network, context, features)


@routine
def _discount_skips(tables: Tables, query: Query, evidence: Evidence, chances: Array) -> None:
    discounts = evidence.values
    for slot in evidence.shortlist[: len(chances)]:
        discounts[slot] = skip_penalty(tables, query, evidence.candidates[slot].track)
    for entry in tables.timeline[query.asked.user][-LATEST_REPORTS:]:
        if entry.counted_as == SKIP and query.asked.at - entry.time < DAY:
            discounts[evidence.track_slots[entry.track]] *= SKIP_PENALTY
    for row in range(len(chances)):
        chances[row] /= discounts[evidence.shortlist[row]]


@kernel
def rank(tables: Tables, query: Query, evidence: Evidence, network: Network) -> Array:
    """Propose the shortlist, each track with its chance of being next. Returns the features."""
    features = describe(tables, query, evidence)
    slots = evidence.shortlist[: evidence.used.shortlisted]
    logits = _logits(network, evidence.context, features)[: len(slots)]
    top, total, chances = np.float32(-math.inf), 0.0, np.empty(len(slots))
    for logit in logits:
        top = max(top, logit)
    for row in range(len(slots)):
        chances[row] = math.exp(max(_LEAST_LOGIT, logits[row] - top))
        total += chances[row]
    if query.asked.user != NONE and tables.totals.skips:
        _discount_skips(tables, query, evidence, chances)
    low = bracket(chances, query.asked.wanted)[0]
    for row, slot in enumerate(slots):
        if chances[row] >= low:
            propose(tables, query, evidence.candidates[slot].track, chances[row] / total)
    return features
