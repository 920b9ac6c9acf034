"""The models of a run, as `--model` names them."""

from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Struct

from scoring.models import MODELS
from scoring.settings import EngineSettings, PaperSettings, Weights
from topics.errors import InvalidRequest


class Contender(Struct, frozen=True):
    """A model under a label, with any settings that differ from the run's."""

    label: str
    model: str
    # Keys are dotted paths into EngineSettings.
    changes: dict[str, Any] = {}

    @classmethod
    def named(cls, label: str, own: Collection[str] = ()) -> Contender:
        """Read `MODEL`, or `MODEL:NAME=VALUE,...`.

        A dotted name is a setting, and so is `ranker`. Any other is the weight of a signal of
        `paper`, and the signals that are not named then weigh nothing. `own` are users' models.

        >>> Contender.named("knn:knn.neighbours=100").changes
        {'knn.neighbours': '100'}
        """
        if label in own:
            return cls(label, label)
        model, _, variation = label.partition(":")
        if model not in MODELS:
            raise InvalidRequest(
                f"unknown model {model!r}: choose from {', '.join([*MODELS, *own])}"
            )
        pairs = [pair.partition("=") for pair in variation.split(",") if pair]
        changes: dict[str, Any] = {_path_of(it): value for it, _, value in pairs if _is_setting(it)}
        if weights := {name: value for name, _, value in pairs if not _is_setting(name)}:
            if model != "paper":
                raise InvalidRequest(f"{label}: only the paper model has weights")
            changes = only(weights) | changes
        if any(name.startswith("tables.") for name in changes):
            raise InvalidRequest(f"{label}: the models of one run share their tables")
        changed(EngineSettings(), changes)
        return cls(label, model, changes)


def _is_setting(name: str) -> bool:
    return "." in name or name == "ranker"


def _path_of(name: str) -> str:
    """The settings of a signal need no `paper.` before them."""
    return f"paper.{name}" if name.partition(".")[0] in PaperSettings.__struct_fields__ else name


def only(weights: dict[str, Any]) -> dict[str, Any]:
    """The change that leaves `paper` with just these signals."""
    return {"paper.weights": dict.fromkeys(Weights.__struct_fields__, 0) | weights}


def changed(settings: EngineSettings, changes: dict[str, Any]) -> EngineSettings:
    """Validated settings, with a new value at each dotted path."""
    values = msgspec.to_builtins(settings)
    for path, value in changes.items():
        *parents, name = path.split(".")
        table = values
        for parent in parents:
            if not isinstance(table := table.get(parent), dict):
                raise InvalidRequest(f"there is no setting {path}")
        table[name] = msgspec.to_builtins(value)
    try:
        return msgspec.convert(values, EngineSettings, strict=False)
    except msgspec.ValidationError as problem:
        raise InvalidRequest(f"bad setting of a model: {problem}") from None
