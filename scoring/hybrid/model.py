"""The `hybrid` model."""

import numpy as np

from scoring.context import Context
from scoring.hybrid.evidence import Evidence
from scoring.hybrid.ranker import Network, Weights, load_weights, rank
from scoring.hybrid.reasons import reasons_for
from scoring.model import Model
from topics.requests import Request

SHORTLIST = 192


class Hybrid(Model):
    def __init__(self, context: Context, weights: Weights | None = None) -> None:
        super().__init__(context)
        self.network = Network(weights or load_weights(context.settings.ranker))
        self.evidence = Evidence()
        self.features = np.zeros((0, 0), np.float32)
        context.keep_up(self.evidence)

    def propose(self, request: Request) -> None:
        context, size = self.context, max(SHORTLIST, request.n or 0)
        self.features = rank(context.tables, context.query, self.evidence, self.network, size)

    def shortlisted(self) -> np.ndarray:
        """The track of each column of `features`."""
        evidence = self.evidence
        return evidence.candidates["track"][evidence.shortlist[: evidence.used["shortlisted"]]]

    def reasons(self, tracks: list[int]) -> list[list[str]]:
        column_of = {track: column for column, track in enumerate(self.shortlisted().tolist())}
        features = self.features[:, [column_of[track] for track in tracks]]
        return reasons_for(self.network, self.evidence.context, features) if tracks else []
