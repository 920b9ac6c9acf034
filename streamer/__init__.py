"""The service, the command line and the Python API."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamer.recommender import Recommender

__all__ = ["Recommender"]


def __getattr__(name: str) -> object:
    # It loads numba, which `segue --help` does without.
    if name == "Recommender":
        from streamer.recommender import Recommender

        return Recommender
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
