"""Session kNN over a user's earlier sessions."""

from scoring.request.context import Context
from scoring.signals.knn import Knn


class LongTermKnn(Knn):
    """Kamehkhosh, eq. 8: the sum of `knn` with each session of `lth` as the query.

    Neither that session nor the current one is a neighbour.
    """

    reason = "played in sessions like your earlier ones"

    def __init__(self, context: Context) -> None:
        super().__init__(context, earlier=context.settings.bounds.history_queries)
