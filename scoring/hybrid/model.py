"""The `hybrid` model."""

import numpy as np

from scoring.hybrid.evidence import Evidence
from scoring.hybrid.features import WIDTH
from scoring.hybrid.ranker import Network, rank
from scoring.hybrid.reasons import reasons_for
from scoring.hybrid.weights import load_weights
from scoring.model import Model
from scoring.request.context import Context
from topics.requests import Request


class Hybrid(Model):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.network = Network(load_weights(context.settings.ranker))
        self.evidence = Evidence()
        self._features = np.zeros(0, np.float32)
        context.keep_up(self.evidence)

    def propose(self, request: Request) -> None:
        context = self.context
        self._features = rank(context.tables, context.query, self.evidence, self.network)

    def shortlisted(self) -> np.ndarray:
        """The tracks that the last request ranked."""
        evidence = self.evidence
        return evidence.candidates["track"][evidence.shortlist[: evidence.used["shortlisted"]]]

    def features(self) -> np.ndarray:
        """A row for each of them."""
        return self._features.reshape(-1, WIDTH)[: self.evidence.used["shortlisted"]]

    def reasons(self, tracks: list[int]) -> list[list[str]]:
        row_of = {track: row for row, track in enumerate(self.shortlisted().tolist())}
        features = self.features()[[row_of[track] for track in tracks]]
        return reasons_for(self.network, self.evidence.context, features) if tracks else []
