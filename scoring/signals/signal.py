"""What a signal is."""

from abc import abstractmethod

from scoring.model import Model
from scoring.request.answer import propose_sums
from scoring.request.context import Context
from scoring.sums import Sums
from topics.requests import Request


class Signal(Model):
    """A score for some tracks. It is a model by itself, and can be part of a `Blend`."""

    # Why a track that it scores is recommended, for a listener to read.
    reason: str

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.tables, self.query = context.tables, context.query
        self.settings, self.bounds = context.settings, context.settings.bounds
        self._tracks = context.sums("tracks")

    @abstractmethod
    def score(self, request: Request, tracks: Sums) -> None:
        """Put each track's score, which is not negative, into the empty `tracks`."""

    def propose(self, request: Request) -> None:
        self.score(request, self._tracks)
        propose_sums(self.tables, self.query, self._tracks)

    def reasons(self, tracks: list[int]) -> list[list[str]]:
        return [[self.reason] for _ in tracks]
