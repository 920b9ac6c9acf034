"""Changing a past in its middle: its chapters there go through a scratch state, and are cut anew.

So a late play is merged, and counted, by the code that does it for the window.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice, starmap
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from state.derived.timeline import LATEST_ECHO_SECONDS
from state.facts.batch import Plays
from state.past import chapter, horizon
from state.past.chapter import Cut
from state.past.keys import listener_key
from state.past.pasts import Head
from state.past.shelf import CHAPTER, OUTLINE
from state.settings import UNBOUNDED, TableSettings
from state.steps import Job, Steps, finish, in_groups
from state.tables import Tables
from topics import limits
from topics.stats import Applied

if TYPE_CHECKING:
    from state.state import State

# By listener, and then by the rest of their keys.
Chapters = dict[str, dict[bytes, bytes]]

_SETTINGS = TableSettings(pair_window=1, window_plays=UNBOUNDED)
_MOST_PLAYS_AT_ONCE = 100_000
_ADOPTED_PLAYS_AT_ONCE = 2500
# About what a stored play takes.
_PLAY_BYTES = 100


class _Rewrite:
    """Some listeners' chapters, open to change in `scratch`."""

    def __init__(self, state: State, old: Chapters) -> None:
        self._past, self._old = state.past, old
        self.scratch = scratch = type(state)(_SETTINGS)
        scratch.catalogue.former_ids = state.catalogue.former_ids
        scratch.people.intern(list(old))
        if stored := [it for theirs in old.values() for it in theirs.values()]:
            plays, stamps = chapter.plays_of(stored)
            scratch.restore([plays], stamps)
        self._before = self._counts()

    def _counts(self) -> np.ndarray:
        tables = self.scratch.tables
        return np.column_stack(
            [tables.timeline.sizes, tables.users["plays"], tables.users["skips"]]
        )

    def cut(self) -> Iterator[Cut]:
        users = np.arange(self.scratch.tables.length("users"))
        return chapter.cut(self.scratch, users, np.full(len(users), limits.LATEST_TIME + 1))

    def save(self) -> None:
        new = {name: list(cuts) for name, cuts in groupby(self.cut(), attrgetter("user"))}
        changes = []
        for (name, old), more in zip(
            self._old.items(), (self._counts() - self._before).tolist(), strict=True
        ):
            cuts = new.get(name, [])
            if [it.chapter for it in cuts] != list(old.values()):
                changes.append((listener_key(name), Head(name, 0, *more), old, cuts))
        if changes:
            self._past.write(changes)


def _by_listener(plays: Plays) -> Iterator[tuple[str, np.ndarray]]:
    """Each listener, and the places of their plays."""
    numbers: dict[str, int] = {}
    owners = np.array([numbers.setdefault(it, len(numbers)) for it in plays.users])[
        plays.rows["user"]
    ]
    order = owners.argsort(kind="stable")
    return zip(numbers, np.split(order, np.bincount(owners).cumsum()[:-1]), strict=True)


def add_late(
    state: State, plays: Plays, stamps: np.ndarray, in_order: bool, step: int
) -> Job[Applied]:
    """Give plays that are older than the horizon to their listeners alone."""
    past = state.past
    state.ageing.move_first(set(plays.users))
    if not past.is_recording:
        return Applied()
    if past.outbox is not None:
        alone = _Rewrite(state, {})
        alone.scratch.restore([plays], stamps)
        past.outbox += [(listener_key(it.user), it.chapter) for it in alone.cut()]
    if past.held is not None:
        held = np.array([past.holds(listener_key(it)) for it in plays.users])[plays.rows["user"]]
        if not held.any():
            return Applied()
        plays, stamps = plays.take(held), stamps[held]
    # Chapters that other workers have cut may come in any order.
    return (yield from _merge(state, plays, stamps, in_order and past.outbox is None, step))


def _merge(
    state: State, plays: Plays, stamps: np.ndarray, in_order: bool, step: int
) -> Job[Applied]:
    applied, times = Applied(), plays.rows["played_at"]

    def with_chapters(name: str, places: np.ndarray) -> tuple[str, np.ndarray, dict[bytes, bytes]]:
        low, high = int(times[places].min()), int(times[places].max())
        return (
            name,
            places,
            state.past.overlapping(name, low - LATEST_ECHO_SECONDS, high + LATEST_ECHO_SECONDS),
        )

    listeners = starmap(with_chapters, _by_listener(plays))
    for some in in_groups(
        listeners,
        lambda it: len(it[1]) + sum(map(len, it[2].values())) // _PLAY_BYTES,
        min(step, _MOST_PLAYS_AT_ONCE),
    ):
        names, places, old = zip(*some, strict=True)
        rewrite, theirs = (
            _Rewrite(state, dict(zip(names, old, strict=True))),
            np.concatenate(places),
        )
        applied += rewrite.scratch.restore([plays.take(theirs)], stamps[theirs], in_order)
        rewrite.save()
        yield
    return applied


def adopting(state: State, chapters: Iterable[bytes]) -> Steps:
    """Add chapters from elsewhere, in any order and any number of times."""
    surviving = filter(None, map(state.past.surviving, chapters))
    for some in in_groups(surviving, len, _ADOPTED_PLAYS_AT_ONCE * _PLAY_BYTES):
        yield from _merge(state, *chapter.plays_of(some), False, _ADOPTED_PLAYS_AT_ONCE)
        yield


def forget(state: State, name: str, in_order: bool) -> Job[bool]:
    """Erase a listener's past, but for what was appended after their `forget`."""
    past = state.past
    if not past.is_recording:
        return False
    later = []
    for _, stored in () if in_order else past.shelf.of(CHAPTER, listener_key(name)):
        later.append(past.surviving(stored))
        yield
    had_past = past.forget(name)
    yield from adopting(state, filter(None, later))
    return had_past


def count_past_plays(state: State, tables: Tables) -> None:
    """Add a state's past plays to the counts that place the horizon of some tables."""
    outlines = state.past.shelf.scan(OUTLINE, CHAPTER)
    while some := [chapter.times_in(outline) for _, outline in islice(outlines, 1000)]:
        horizon.count_plays(tables, np.concatenate(some))
        horizon.advance(tables, 0)


def take_back(state: State, name: str) -> Iterator[tuple[Plays, np.ndarray]]:
    """Remove from a listener's past the plays that an earlier horizon leaves to the window."""
    if old := state.past.overlapping(name, state.horizon, limits.LATEST_TIME):
        plays, stamps = chapter.plays_of(old.values())
        rewrite = _Rewrite(state, {name: old})
        finish(rewrite.scratch.drop_plays(name, state.horizon, limits.LATEST_TIME))
        rewrite.save()
        recent = plays.rows["played_at"] >= state.horizon
        yield plays.take(recent), stamps[recent]
