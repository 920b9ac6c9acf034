"""Reading histories, evaluation and training."""

from replay.polars_runtime import prefer_fast_polars

prefer_fast_polars()
