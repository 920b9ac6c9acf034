"""The ranker's weights, for the features that the sources declare."""

from pathlib import Path

import msgspec
import numpy as np

from scoring.hybrid import weights_file
from scoring.hybrid.layout import CONTEXT, FEATURES
from state.store.disk import whole_file
from topics.errors import SegueError

FIRST_UNITS = 32
SECOND_UNITS = 16
_LARGEST = 1000

Weights = dict[str, np.ndarray]


def _shapes(features: tuple[str, ...], context: tuple[str, ...]) -> dict[str, tuple[int, ...]]:
    return {
        "first": (len(features), FIRST_UNITS),
        "context": (len(context), FIRST_UNITS),
        "gates": (len(context), len(features)),
        "gates_bias": (len(features),),
        "first_bias": (FIRST_UNITS,),
        "second": (FIRST_UNITS, SECOND_UNITS),
        "second_bias": (SECOND_UNITS,),
        "output": (SECOND_UNITS,),
    }


SHAPES = _shapes(FEATURES, CONTEXT)


class BadWeights(SegueError):
    code = "bad_weights"


def load_weights(path: str | None) -> Weights:
    """The weights in a file, or else the shipped ones. A feature that it lacks weighs nothing."""
    source = Path(path) if path else weights_file.SHIPPED
    try:
        stored = weights_file.decode(source.read_bytes())
        if any(abs(value) > _LARGEST for values in stored.weights.values() for value in values):
            raise ValueError(f"a weight is beyond {_LARGEST}")
        shapes = _shapes(stored.features, stored.context)
        ungated = {"gates": np.zeros(shapes["gates"]), "gates_bias": np.ones(shapes["gates_bias"])}
        weights = {
            name: np.array((ungated | stored.weights).get(name, ()), np.float32).reshape(shape)
            for name, shape in shapes.items()
        }
        gates = _by_name(weights["gates"].T, stored.features, FEATURES).T
        return weights | {
            "first": _by_name(weights["first"], stored.features, FEATURES),
            "context": _by_name(weights["context"], stored.context, CONTEXT),
            "gates": _by_name(gates, stored.context, CONTEXT),
            "gates_bias": _by_name(weights["gates_bias"], stored.features, FEATURES),
        }
    except (OSError, ValueError, msgspec.DecodeError) as problem:
        raise BadWeights(f"cannot use the ranker's weights in {source}: {problem}") from None


def _by_name(rows: np.ndarray, names: tuple[str, ...], declared: tuple[str, ...]) -> np.ndarray:
    if unknown := [name for name in names if name not in declared or names.count(name) > 1]:
        raise ValueError(
            f"they are for other features, such as {unknown[0]}, so run `segue train` again"
        )
    placed = np.zeros((len(declared), *rows.shape[1:]), np.float32)
    placed[list(map(declared.index, names))] = rows
    return placed


def save_weights(weights: Weights, about: str, path: Path, until: int | None = None) -> None:
    rounded = {name: [float(f"{x:.5g}") for x in weights[name].ravel()] for name in SHAPES}
    stored = weights_file.WeightsFile(about, FEATURES, CONTEXT, rounded, until)
    # A worker may reload it at any moment.
    with whole_file(path, replace=True, mode=0o666) as file:
        file.write(weights_file.encode(stored))
