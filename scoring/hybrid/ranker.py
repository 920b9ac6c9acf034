"""The network that scores candidates, and the file of its weights."""

import math
from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np

from scoring.hybrid.evidence import CONTEXT, Evidence
from scoring.hybrid.features import NAMES, describe
from scoring.hybrid.lanes import LANES, UNITS_AT_ONCE, dense_block
from scoring.query import SKIP_PENALTY, Query, propose, skip_penalty
from state.kernel import kernel, routine, vectorised
from state.rows import Array
from state.table import Column, Table
from state.tables import DAY, NONE, SKIP, Tables
from topics.errors import SegueError

FIRST_UNITS = 32
SECOND_UNITS = 16
SHAPES = {
    "first": (len(NAMES), FIRST_UNITS),
    "context": (len(CONTEXT), FIRST_UNITS),
    "first_bias": (FIRST_UNITS,),
    "second": (FIRST_UNITS, SECOND_UNITS),
    "second_bias": (SECOND_UNITS,),
    "output": (SECOND_UNITS,),
}
# A skip among a listener's latest reports, within a day, counts again.
LATEST_REPORTS = 100

Weights = dict[str, np.ndarray]


class BadWeights(SegueError):
    code = "bad_weights"


class _File(msgspec.Struct):
    about: str
    features: list[str]
    context: list[str]
    weights: dict[str, list[float]]


def load_weights(path: str | None) -> Weights:
    """The weights in a file, or else the shipped ones."""
    source = Path(path) if path else files("scoring.hybrid") / "weights.json"
    try:
        stored = msgspec.json.decode(source.read_bytes(), type=_File)
        if (stored.features, stored.context) != (list(NAMES), list(CONTEXT._fields)):
            raise ValueError("they are for other features, so run `segue train` again")
        return {
            name: np.array(stored.weights.get(name, ()), np.float32).reshape(shape)
            for name, shape in SHAPES.items()
        }
    except (OSError, ValueError, msgspec.DecodeError) as problem:
        raise BadWeights(f"cannot use the ranker's weights in {source}: {problem}") from None


def save_weights(weights: Weights, about: str, path: Path) -> None:
    rounded = {name: [float(f"{x:.5g}") for x in weights[name].ravel()] for name in SHAPES}
    stored = _File(about, list(NAMES), list(CONTEXT._fields), rounded)
    path.write_bytes(msgspec.json.encode(stored).replace(b'],"', b'],\n"') + b"\n")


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
def _layer(weights: Array, bias: Array, inputs: Array) -> Array:
    outputs = np.empty((len(bias), inputs.shape[1]), np.float32)
    matrix = weights.reshape(len(inputs), len(bias))
    for column in range(0, inputs.shape[1], LANES):
        for unit in range(0, len(bias), UNITS_AT_ONCE):
            dense_block(matrix, bias, inputs, outputs, unit, column)
    return outputs


@vectorised
def _add_rows(total: Array, weights: Array, rows: Array) -> None:
    for row in range(len(weights)):
        for column in range(len(total)):
            total[column] += weights[row] * rows[row, column]


@routine
def _logits(network: Network, context: Array, features: Array) -> Array:
    bias = network.first_bias.copy()
    _add_rows(bias, context, network.context.reshape(len(context), len(bias)))
    hidden = _layer(network.second, network.second_bias, _layer(network.first, bias, features))
    logits = np.zeros(features.shape[1], np.float32)
    _add_rows(logits, network.output, hidden)
    return logits


@kernel
def logits_of(network: Network, context: Array, features: Array) -> Array:
    return _logits(network, context, features)


@kernel
def rank(tables: Tables, query: Query, evidence: Evidence, network: Network, size: int) -> Array:
    """Propose the shortlist, each track with its chance of being next. Returns the features."""
    features = describe(tables, query, evidence, size)
    slots = evidence.shortlist[: evidence.used.shortlisted]
    logits = _logits(network, evidence.context, features)[: len(slots)]
    top = -math.inf
    for logit in logits:
        top = max(top, logit)
    total = 0.0
    for column in range(len(slots)):
        logits[column] = math.exp(max(np.float32(-60), np.float32(logits[column] - top)))
        total += logits[column]
    chances = evidence.priors
    for column, slot in enumerate(slots):
        track = evidence.candidates[slot].track
        chances[slot] = logits[column] / total / skip_penalty(tables, query, track)
    if query.asked.user != NONE and tables.totals.skips:
        for moment in tables.timeline[query.asked.user][-LATEST_REPORTS:]:
            if moment.counted_as == SKIP and query.asked.at - moment.time < DAY:
                chances[evidence.track_slots[moment.track]] /= SKIP_PENALTY
    for slot in slots:
        propose(tables, query, evidence.candidates[slot].track, chances[slot])
    return features
