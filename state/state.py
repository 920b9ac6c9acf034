"""Everything that the log has taught."""

from msgspec.structs import replace

from state.changes import Changes
from state.facts import export, reports
from state.facts.batch import Batch
from state.facts.catalogue import Catalogue
from state.facts.ledger import Ledger
from state.facts.people import People
from state.facts.stamps import OLDEST, Arrival
from state.settings import TableSettings
from state.steps import Job, Steps, finish
from state.tables import Tables
from topics.stats import Applied, Stats

# How many plays' work a step is: a whole batch, or about a millisecond.
AT_ONCE, SHORT_STEP = 1 << 30, 250


class State:
    def __init__(self, settings: TableSettings) -> None:
        self.settings = settings
        self.tables = Tables(settings)
        self.catalogue = Catalogue(self.tables)
        self.people = People(self.tables)
        self.ledger = Ledger()
        self.busy = False

    def apply(self, batch: Batch, arrival: Arrival = OLDEST) -> Applied:
        return finish(self.applying(batch, arrival, AT_ONCE))

    def applying(self, batch: Batch, arrival: Arrival, step: int) -> Job[Applied]:
        """Apply a batch in steps, each about the work of `step` plays.

        Between them requests may be answered, but the state is `busy`: not to be changed or copied.
        """
        self.busy = True
        stamps = self.ledger.stamp(batch, arrival)
        applied = yield from Changes(self, arrival, step).apply(batch, stamps)
        self.busy = False
        return applied

    def settled(self) -> Steps:
        """Wait for whoever is applying a batch."""
        while self.busy:
            yield

    def drop_plays(self, name: str, low: int, high: int) -> Steps:
        """Delete a user's plays from one time to another. The next batch settles the catalogue."""
        if (user := self.people.ids.get(name)) is not None:
            places = reports.places_of_plays(self.tables, user, low, high, AT_ONCE)
            yield from reports.delete(self.tables, user, *places, SHORT_STEP)

    def rebuilt(self, settings: TableSettings) -> "State":
        """The same facts under other settings."""
        state = State(settings)
        changes = Changes(state, replace(OLDEST, in_order=False), AT_ONCE)
        for batch, stamps in export.stamped_facts(self, with_resends=True):
            finish(changes.apply(batch, stamps))
        state.ledger = self.ledger
        return state

    def stats(self) -> Stats:
        totals = self.tables.totals
        return Stats(
            plays=int(totals["plays"]),
            skips=int(totals["skips"]),
            users=int(totals["users"]),
            tracks=self.catalogue.track_count,
            artists=len(self.catalogue.artists.ids),
            sessions=int(totals["sessions"]),
            playlists=len(self.people.playlists),
        )

    def newest_time(self) -> int:
        """When the newest report was played."""
        return reports.newest_time(self.tables)
