"""Users' own models: what they read, and the test that they should pass."""

from typing import TYPE_CHECKING, Any

from scoring.own.adapter import ModelFailed, OwnModel
from scoring.own.view import Start, View

if TYPE_CHECKING:
    from scoring.own.contract import check_model

__all__ = ["ModelFailed", "OwnModel", "Start", "View", "check_model"]


def __getattr__(name: str) -> Any:
    # It runs the engine, which imports this package.
    if name == "check_model":
        from scoring.own.contract import check_model

        return check_model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
