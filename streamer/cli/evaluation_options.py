"""The options that `replay` and `train` share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Protocol = Annotated[
    Literal["stream", "sliding-window", "cross-validation"] | None,
    Option("--protocol", help="By default stream for plays, and cross-validation for playlists."),
]
Queries = Annotated[
    int | None, Option("--queries", metavar="N", min=1, help="Ask a seeded sample of the queries.")
]
Tags = Annotated[
    list[Path] | None, Option("--tags", metavar="FILE", help="Tags of tracks or artists.")
]
Until = Annotated[
    str | None,
    Option("--until", metavar="DATE", help="Use only plays before this ISO 8601 date, in UTC."),
]
RandomSeed = Annotated[
    int, Option("--random-seed", metavar="N", min=0, help="The seed of samples and folds.")
]
