"""The most popular tracks."""

from scoring.model import Model
from scoring.request.answer import propose
from scoring.request.query import Query
from state.kernel import kernel
from state.tables import Tables
from topics.requests import Request


@kernel
def _propose_popular(tables: Tables, query: Query) -> None:
    tracks, least = tables.tracks, 1.0
    for track in range(len(tracks)):
        if tracks[track].sessions >= least:
            propose(tables, query, track, float(tracks[track].sessions))
            if query.asked.found == query.asked.wanted:
                least = query.best[0].score


class Popular(Model):
    """count(t): the baseline of both papers. It scores every track, so it keeps no sums."""

    def propose(self, request: Request) -> None:
        _propose_popular(self.context.tables, self.context.query)

    def reasons(self, tracks: list[int]) -> list[list[str]]:
        return [["popular overall"] for _ in tracks]
