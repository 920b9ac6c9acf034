"""The ranker's weights, and their file."""

from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np

from scoring.hybrid.names import CONTEXT, FEATURES
from topics.errors import SegueError

FIRST_UNITS = 32
SECOND_UNITS = 16
SHAPES = {
    "first": (len(FEATURES), FIRST_UNITS),
    "context": (len(CONTEXT), FIRST_UNITS),
    "first_bias": (FIRST_UNITS,),
    "second": (FIRST_UNITS, SECOND_UNITS),
    "second_bias": (SECOND_UNITS,),
    "output": (SECOND_UNITS,),
}
_LARGEST = 1000

Weights = dict[str, np.ndarray]


class BadWeights(SegueError):
    code = "bad_weights"


class _File(msgspec.Struct):
    about: str
    features: tuple[str, ...]
    context: tuple[str, ...]
    weights: dict[str, list[float]]


def load_weights(path: str | None) -> Weights:
    """The weights in a file, or else the shipped ones."""
    source = Path(path) if path else files("scoring.hybrid") / "weights.json"
    try:
        stored = msgspec.json.decode(source.read_bytes(), type=_File)
        if (stored.features, stored.context) != (FEATURES, CONTEXT._fields):
            raise ValueError("they are for other features, so run `segue train` again")
        if any(abs(value) > _LARGEST for values in stored.weights.values() for value in values):
            raise ValueError(f"a weight is beyond {_LARGEST}")
        return {
            name: np.array(stored.weights.get(name, ()), np.float32).reshape(shape)
            for name, shape in SHAPES.items()
        }
    except (OSError, ValueError, msgspec.DecodeError) as problem:
        raise BadWeights(f"cannot use the ranker's weights in {source}: {problem}") from None


def save_weights(weights: Weights, about: str, path: Path) -> None:
    rounded = {name: [float(f"{x:.5g}") for x in weights[name].ravel()] for name in SHAPES}
    stored = _File(about, FEATURES, CONTEXT._fields, rounded)
    path.write_bytes(msgspec.json.encode(stored).replace(b'],"', b'],\n"') + b"\n")
