"""Moving the plays that the horizon has passed from the window to their listeners' pasts."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from state.facts import reports
from state.facts.ingest import place_after
from state.kernel import Array, empty, i8, int64, kernel, prefetch
from state.past import chapter
from state.past.keys import listener_key
from state.past.pasts import Head
from state.steps import Steps, finish
from state.tables import LISTED, Tables

if TYPE_CHECKING:
    from state.state import State

_AHEAD = 16


@kernel
def _next_slice(tables: Tables, queue: np.ndarray, most: int) -> tuple[Array[int], int, int]:
    """The first users with about `most` plays to move, the last one's stop, and how many finish."""
    users, count, stop = empty(min(len(queue), most), i8), 0, tables.totals.horizon
    for done, user in enumerate(queue):
        if most <= 0:
            return users[:count], stop, done
        first, end = reports.places_of_plays(tables, user, 0, stop - 1, most)
        if first < end:
            users[count], most = user, most - (end - first)
            count += 1
            timeline = tables.timeline[user]
            if end < len(timeline) and timeline[end].time < stop:
                return users[:count], timeline[end].time, done
    return users[:count], stop, len(queue)


@kernel
def _overdue(tables: Tables) -> tuple[np.ndarray, np.ndarray]:
    """The users who have plays to move, and numbers that put them in the order of their keys."""
    users, count = np.empty(tables.count.users, np.int64), 0
    keys = np.empty_like(users)
    for user in range(len(users)):
        prefetch(tables.timeline[min(user + _AHEAD, len(users) - 1)], 0)
        timeline, about, first = tables.timeline[user], tables.users[user], 0
        if len(timeline) and timeline[0].nature == LISTED:
            first = place_after(tables, user, 0, False, -1)
        users[count], keys[count] = user, int64(about.place) << 31 | about.tiebreak >> 32
        count += first < len(timeline) and timeline[first].time < tables.totals.horizon
    return users[:count], keys[:count]


class Ageing:
    """What a slice moves follows from the state, so a journal need only give its size."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._queue, self._horizon = np.zeros(0, np.int64), 0

    @property
    def is_due(self) -> bool:
        if self._horizon != self._state.horizon:
            users, keys = _overdue(self._state.tables)
            self._queue, self._horizon = users[keys.argsort()], self._state.horizon
        return len(self._queue) > 0

    def moving_slice(self, plays: int) -> Steps:
        if self.is_due:
            users, stop, done = _next_slice(self._state.tables, self._queue, plays)
            self._queue, stops = self._queue[done:], np.full(len(users), self._horizon)
            stops[-1:] = stop
            yield from self._moving(np.asarray(users), stops)

    def move_first(self, names: Iterable[str]) -> None:
        """Take these listeners out of turn, so that their pasts may change in other ways."""
        if self.is_due:
            ids, tables = self._state.people.ids, self._state.tables
            known = np.array([ids[name] for name in names if name in ids], np.int64)
            users = np.asarray(_next_slice(tables, known, 1 << 40)[0])
            finish(self._moving(users, np.full(len(users), self._horizon)))

    def _moving(self, users: np.ndarray, stops: np.ndarray) -> Steps:
        if not len(users):
            return
        state = self._state
        past, tables = state.past, state.tables
        cuts = list(chapter.cut(state, users, stops)) if past.is_recording else []
        yield  # nothing has changed yet
        # What the window loses is counted, since a duplicate that stays now counts in full.
        before = np.take(tables.users, users)
        reports.age(tables, users, stops)
        lost = ((before[it] - tables.users[it][users]).tolist() for it in ("plays", "skips"))
        changes = []
        for (name, theirs), plays, skips in zip(
            groupby(cuts, attrgetter("user")), *lost, strict=False
        ):
            new, key = list(theirs), listener_key(name)
            if past.outbox is not None:
                past.outbox += [(key, it.chapter) for it in new]
            if past.holds(key):
                more = Head(name, 0, sum([it.reports for it in new]), plays, skips)
                changes.append((key, more, (), new))
        if changes:
            past.write(changes)
        state.people.release(users[tables.timeline.sizes[users] == 0])
