"""Everything that the log has taught."""

from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from state.changes import Changes
from state.facts import export, reports
from state.facts.batch import Batch
from state.facts.catalogue import Catalogue
from state.facts.ledger import Ledger
from state.facts.people import People
from state.facts.sightings import take_changes
from state.facts.stamps import OLDEST, Arrival
from state.facts.verdicts import Verdicts
from state.kernel import fields_of
from state.past import horizon, merging
from state.past.ageing import Ageing
from state.past.cache import Cache
from state.past.pasts import HAS_PAST, Pasts
from state.past.shelf import Shelf
from state.records import Totals
from state.settings import TableSettings
from state.steps import Job, Steps, finish
from state.tables import Tables
from topics.stats import Applied, Stats

# How many plays' work a step is: a whole batch, or about a millisecond.
AT_ONCE, SHORT_STEP = 1 << 30, 250
# How many plays age out at once where no request waits.
LONG_SLICE = 50_000
_HORIZON = fields_of(Totals).index("horizon")


class State:
    def __init__(self, settings: TableSettings, shelf: Shelf | None = None) -> None:
        self.settings = settings
        self.tables = Tables(settings)
        self.catalogue = Catalogue(self.tables)
        self.people = People(self.tables)
        self.ledger, self.verdicts = Ledger(), Verdicts()
        self.past, self.cache, self.ageing = (
            Pasts(self, shelf or Shelf()),
            Cache(self),
            Ageing(self),
        )
        self.busy = False
        # As numbers, in the order of their fields: numpy takes ten times as long to read one.
        self.totals = cast(Any, self.tables.totals).base.view(np.int64).data

    @property
    def horizon(self) -> int:
        """When the window begins, or 0 while it holds the whole log."""
        return self.totals[_HORIZON]

    @property
    def is_overdue(self) -> bool:
        """Whether the window still holds plays that the horizon has passed."""
        return self.ageing.is_due

    def apply(self, batch: Batch, arrival: Arrival = OLDEST) -> Applied:
        applied = finish(self.applying(batch, arrival, AT_ONCE))
        self.age()
        return applied

    def applying(self, batch: Batch, arrival: Arrival, step: int) -> Job[Applied]:
        """Apply a batch in steps, each about the work of `step` plays, and leave it `is_overdue`.

        Between them requests may be answered, but the state is `busy`: not to be changed or copied.
        """
        self.busy = True
        stamps = self.ledger.stamp(batch, arrival)
        applied = yield from Changes(self, arrival, step).apply(batch, stamps)
        self.busy = False
        return applied

    def age(self) -> None:
        while self.is_overdue:
            finish(self.ageing_slice(LONG_SLICE))

    def ageing_slice(self, plays: int) -> Steps:
        """Move about so many overdue plays to the past. It is `busy` meanwhile."""
        self.busy = True
        yield from self.ageing.moving_slice(plays)
        yield from self.settling(plays)
        self.busy = False

    def settling(self, step: int) -> Steps:
        """Bring the names up to date with the reports."""
        mentions, sources = take_changes(self.tables)
        self.people.release_sources(sources)
        yield from self.catalogue.settle(mentions, step)

    def restore(self, batch: Batch, stamps: np.ndarray, in_order: bool = False) -> Applied:
        """Apply facts that have their stamps already, and that the horizon has counted."""
        changes = Changes(self, replace(OLDEST, in_order=in_order), AT_ONCE, is_new=False)
        return finish(changes.apply(batch, stamps))

    def settled(self) -> Steps:
        """Wait for whoever is applying a batch."""
        while self.busy:
            yield

    def drop_plays(self, name: str, low: int, high: int) -> Steps:
        """Delete a user's plays from one time to another. The next batch settles the catalogue."""
        if (user := self.people.ids.get(name)) is not None:
            places = reports.places_of_plays(self.tables, user, low, high, AT_ONCE)
            yield from reports.delete(self.tables, user, *places, SHORT_STEP)

    def rebuilt(self, settings: TableSettings) -> State:
        """The same facts under other settings. Only a larger window takes the horizon back."""
        self.age()
        counts, floor = Tables(settings), self.horizon
        horizon.copy_counts(self.tables, counts)
        if settings.window_plays > self.settings.window_plays and self.past.held is None:
            merging.count_past_plays(self, counts)
            floor = min(floor, int(counts.totals["horizon"]))
        state = State(settings, self.past.shelf)
        state.past.shards, state.past.held = self.past.shards, self.past.held
        state.past.filling, state.past.outbox = self.past.filling, self.past.outbox
        state.catalogue.former_ids = self.catalogue.former_ids
        horizon.advance(state.tables, floor)
        for batch, stamps in export.stamped_facts(self):
            state.restore(batch, stamps)
        for name in self.past.names() if floor < self.horizon else ():
            for plays, stamps in merging.take_back(state, name):
                state.restore([plays], stamps)
        for name in self.people.ids:
            for plays, stamps in export.plays_in_window(self, name, True):
                state.restore([plays], stamps)
        state.ledger, state.verdicts = self.ledger, self.verdicts
        state.catalogue.copy_stamps(self.tables)
        horizon.copy_counts(counts, state.tables)
        state.apply([])
        return state

    def stats(self) -> Stats:
        tables, past = self.tables, self.past
        totals, earlier = tables.totals, past.totals
        users = held = int(totals["users"])
        if self.horizon or past.held is not None:
            finish(past.looking_up())
            named = (tables.timeline.sizes > 0) & ~tables.users["anonymous"]
            places = tables.users["place"][named & (tables.pasts != HAS_PAST)]
            users, held = (
                earlier.listeners + len(places),
                earlier.listeners + past.count_held(places),
            )
        return Stats(
            plays=int(totals["plays"]) + earlier.plays,
            skips=int(totals["skips"]) + earlier.skips,
            users=users,
            tracks=self.catalogue.track_count,
            artists=len(self.catalogue.artists.register),
            sessions=int(totals["sessions"]),
            playlists=len(self.people.playlists),
            held_users=held,
            held_shards=None if past.held is None else sorted(past.held),
        )

    def newest_time(self) -> int:
        """When the newest report was played."""
        return reports.newest_time(self.tables)
