"""The `hybrid` model."""

import numpy as np

from scoring.hybrid.evidence import TooManyCandidates
from scoring.hybrid.features import CONTEXT_WIDTH, WIDTH
from scoring.hybrid.layout import SOURCES, DeclaredEvidence
from scoring.hybrid.ranker import Network, rank
from scoring.hybrid.reasons import LAST_RESORT, MOST_REASONS, reasons_for
from scoring.hybrid.weights import Weights
from scoring.model import Model
from scoring.request.context import Context
from topics.requests import Request


class Hybrid(Model):
    def __init__(self, context: Context, weights: Weights) -> None:
        super().__init__(context)
        self.network = Network(weights)
        self.evidence = DeclaredEvidence()
        context.keep_up(self.evidence)

    def propose(self, request: Request) -> None:
        context = self.context
        try:
            rank(context.tables, context.query, self.evidence, self.network)
        except TooManyCandidates:
            source = list(SOURCES)[self.evidence.progress["source"]]
            raise TooManyCandidates(
                f"the source {source} adds more candidates than its most_candidates"
            ) from None

    def shortlisted(self) -> np.ndarray:
        """The tracks that the last request ranked."""
        evidence = self.evidence
        return evidence.candidates["track"][evidence.shortlist[: evidence.progress["shortlisted"]]]

    def features(self) -> np.ndarray:
        """A row for each of them."""
        size = self.evidence.progress["shortlisted"] * WIDTH
        return np.array(self.evidence.features[CONTEXT_WIDTH:][:size]).reshape(-1, WIDTH)

    def context_features(self) -> np.ndarray:
        return np.array(self.evidence.features[:CONTEXT_WIDTH])

    def reasons(self, tracks: list[int]) -> list[list[str]]:
        row_of = {track: row for row, track in enumerate(self.shortlisted().tolist())}
        features = self.features()[[row_of[track] for track in tracks]]
        reasons = reasons_for(self.network, self.context_features(), features) if tracks else []
        for why_weighed in filter(None, (it.why_weighed for it in SOURCES.values())):
            for track, others in zip(tracks, reasons, strict=True):
                if why := why_weighed(self.context.tables, self.context.query, track):
                    others[:] = [why, *(it for it in others if it != LAST_RESORT)][:MOST_REASONS]
        return reasons
