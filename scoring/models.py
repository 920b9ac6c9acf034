"""Every model, by the name that a request gives."""

from collections.abc import Callable

from scoring.context import Context
from scoring.model import Model
from scoring.signals.knn import Knn

MODELS: dict[str, Callable[[Context], Model]] = {
    "hybrid": Knn,
    "knn": Knn,
}
