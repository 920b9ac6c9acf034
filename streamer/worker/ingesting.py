"""The ingest agent's work: applying a batch, and telling all that depends on the state."""

import asyncio
import logging
from dataclasses import dataclass

from scoring.circles import Circles
from state.facts.batch import Batch
from state.facts.stamps import Arrival
from streamer.tokens import TokenError, TokenFile
from streamer.worker.metrics import Metrics
from streamer.worker.replica import Replica
from topics.messages import Forget
from topics.positions import LogPosition
from topics.stats import Applied

log = logging.getLogger("segue")


@dataclass
class Ingester:
    replica: Replica
    circles: Circles
    tokens: TokenFile
    metrics: Metrics

    async def apply(
        self, batch: Batch, position: LogPosition | None = None, arrival: Arrival | None = None
    ) -> Applied:
        """Without a broker, the position counts the batches."""
        if position is None:
            position = LogPosition(offsets={0: self.replica.position.offsets.get(0, 0) + 1})
        with self.metrics.hit_rates.watching(self.replica.engine.state, batch):
            applied = await self.replica.apply(batch, position, arrival)
        self.circles.note(batch)
        self.metrics.applied(applied)
        if Forget in map(type, batch):
            await self.drop_ended_tokens()
        self.replica.reach(position)
        return applied

    async def drop_ended_tokens(self) -> None:
        """They are refused in any case, but the file holds their listeners' names."""
        try:
            await asyncio.to_thread(
                TokenFile(self.tokens.path).drop_ended, self.replica.engine.state.ledger
            )
        except (TokenError, OSError) as problem:
            log.warning("Forgotten listeners' names may stay in the token file: %s", problem)
