"""Poorer copies of a log, so that one set of weights also serves small and sparse installations."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from state.facts.batch import Plays
from state.facts.names import track_id_of
from state.tables import DAY

LONE_LISTENERS = 12


def _visits(plays: Plays, days: int) -> np.ndarray:
    """A number for each user's stretch of so many days."""
    users = np.unique(plays.users, return_inverse=True)[1][plays.rows["user"]]
    return np.unique(users << 32 | plays.rows["played_at"] // (days * DAY), return_inverse=True)[1]


def thinned(plays: Plays, random: np.random.Generator, kept: float = 0.15) -> Plays:
    """Only some of each user's days."""
    days = _visits(plays, 1)
    return plays.take((random.random(days.max() + 1) < kept)[days])


def newcomers(plays: Plays, random: np.random.Generator, kept: float = 0.3) -> Plays:
    """Some days, with every listener under a new name every other day."""
    some = thinned(plays, random, kept)
    if len(some):
        some.rows["user"] = visits = _visits(some, 2)
        some.users = list(map(str, range(visits.max() + 1)))
    return some


def without_artists(plays: Plays) -> Plays:
    mentions = [(track_id_of(*it[:3]), None, None, None, None) for it in plays.mentions]
    return replace(plays, mentions=list(mentions))


def scrobbled(plays: Plays, skips: np.ndarray) -> Plays:
    """Without the skips, which are at these positions."""
    return plays.take(np.delete(np.arange(len(plays)), skips))


def each_listener(plays: Plays) -> Iterator[tuple[str, Plays]]:
    names, users = np.unique(plays.users, return_inverse=True)
    for user, name in enumerate(names.tolist()):
        yield name, plays.take(users[plays.rows["user"]] == user)


def lone_listeners(plays: Plays, random: np.random.Generator) -> Iterator[Plays]:
    users = np.unique(plays.users, return_inverse=True)[1][plays.rows["user"]]
    for user in dict.fromkeys(random.choice(users, LONE_LISTENERS).tolist()):
        yield plays.take(users == user)
