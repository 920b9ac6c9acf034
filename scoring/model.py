"""What the engine asks of a model."""

from abc import ABC, abstractmethod

from scoring.request.context import Context
from topics.requests import Request


class Model(ABC):
    """It may keep working space, but nothing that changes a later answer."""

    takes_weights = False

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def propose(self, request: Request) -> None:
        """Score tracks for the open query, and `query.propose` them."""

    @abstractmethod
    def reasons(self, tracks: list[int]) -> list[list[str]]:
        """Why each of these, just proposed for a request with `explain`, scored as it did."""
