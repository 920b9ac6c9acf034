"""Reading histories, evaluation and training."""

from typing import TYPE_CHECKING, Any

from replay.polars_runtime import prefer_fast_polars

if TYPE_CHECKING:
    from replay.evaluation.run import evaluate

__all__ = ["evaluate"]

prefer_fast_polars()


def __getattr__(name: str) -> Any:
    # A worker imports this package, and needs neither polars nor scipy.
    if name == "evaluate":
        from replay.evaluation.run import evaluate

        return evaluate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
