"""Reading histories, evaluation and training."""

from state.polars_runtime import prefer_fast_polars

prefer_fast_polars()
