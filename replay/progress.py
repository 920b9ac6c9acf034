"""How long work tells of itself."""

from collections.abc import Callable

# Called with a stage, the work done in it and its whole work.
Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    pass
