"""The way from Python to each user's reports."""

from collections.abc import Callable

import numpy as np

from state.derived.counting import count_sessions, erase_traces
from state.derived.sessions import first_at
from state.facts import ingest
from state.facts.batch import ABSENT, Mention, Plays, blank_rows
from state.facts.names import LIST_ID
from state.hashing import slot_of
from state.kernel import Array, empty, kernel
from state.records import ArrivedPlay
from state.steps import Steps
from state.tables import DAY, NONE, Tables

_NO_ROWS = blank_rows(0)
_NOTHING = np.zeros(0, np.int64)


def store(
    tables: Tables, rows: np.ndarray, labels: list[int], stamps: np.ndarray, how: int = 0
) -> None:
    """Store rows whose users, mentions and sources are already internal ids.

    The stamps of a user's rows of one second must not fall. `how` is as in `ingest.change`.
    """
    times = rows["played_at"]
    order = (rows["user"].astype(np.int64) << 32 | times).argsort(kind="stable")
    tables.extend("days", int(times.max()) // DAY + 1)
    _change(tables, ingest.STORE | how, order, rows, np.array(labels, np.int64), stamps)


def delete(tables: Tables, user: int, first: int, stop: int, step: int) -> Steps:
    """Delete the reports at some places of a user's timeline, the last ones first."""
    for end in range(stop, first, -step):
        _change(tables, ingest.DELETE, np.array([user, max(first, end - step), end], np.int64))
        yield


def erase(tables: Tables, user: int, step: int) -> Steps:
    """Delete all of a user's reports, and every trace of them."""
    ingest.drop_all_resends(tables, user)
    yield from delete(tables, user, 0, tables.timeline.size(user), step)
    tallies = max(1, tables.user_tracks.size(user), tables.user_artists.size(user))
    for first in range(0, tallies, step):
        erase_traces(tables, user, first, first + step)
        yield


def age(tables: Tables, users: np.ndarray, stops: np.ndarray) -> None:
    """Delete each user's plays from before a time."""
    _change(tables, ingest.AGE, np.concatenate([users, stops], dtype=np.int64))


def set_artists(tables: Tables, tracks: np.ndarray, artists: np.ndarray) -> None:
    _change(tables, ingest.SET_ARTISTS, np.concatenate([tracks, artists], dtype=np.int64))


def _change(
    tables: Tables,
    action: int,
    numbers: np.ndarray,
    rows: np.ndarray = _NO_ROWS,
    labels: np.ndarray = _NOTHING,
    stamps: np.ndarray = _NOTHING,
) -> None:
    # At worst each report opens a session before its old one is dropped.
    tables.reserve("sessions", 2 * (int(tables.totals["reports"]) + len(rows)))
    uncounted = ingest.change(tables, action, numbers, rows, labels, stamps)
    uncounted.sort()
    count_sessions(tables, uncounted)


def named_plays(
    arrived: np.ndarray,
    owners: np.ndarray,
    users: list,
    spelled: Callable[[np.ndarray], list[Mention]],
    sources: list,
) -> Plays:
    """Stored plays, with names in place of ids."""
    rows = blank_rows(len(arrived))
    rows["played_at"] = arrived["time"]
    for field in ("skipped", "shuffle", "autoplay", "ms_played", "duration_ms", "listener_sent_us"):
        rows[field] = arrived[field]

    def distinct(field: str, values: np.ndarray, absent: int = ABSENT) -> list[int]:
        present = values != absent
        if not present.any():
            return []
        found, rows[field][present] = np.unique(values[present], return_inverse=True)
        return found.tolist()

    return Plays(
        rows,
        users=[users[it] for it in distinct("user", owners)],
        mentions=spelled(np.array(distinct("mention", arrived["mention"]), np.int64)),
        sessions=[f"#{label:016x}" for label in distinct("session", arrived["label"], absent=0)],
        sources=[sources[it] for it in distinct("source", arrived["source"])],
        list_ids=[LIST_ID % it for it in distinct("list_id", arrived["list_id"], absent=0)],
    )


@kernel
def resends(tables: Tables, user: int, low: int, stop: int) -> Array[ArrivedPlay]:
    theirs = tables.resends[user]
    return theirs[first_at(theirs, low) : first_at(theirs, stop)].copy()


@kernel
def read(tables: Tables, user: int, first: int, stop: int) -> Array[ArrivedPlay]:
    plays = empty(stop - first, ArrivedPlay)
    for at in range(len(plays)):
        ingest.read_report(tables, user, first + at, plays[at])
    return plays


@kernel
def places_of_playlist(tables: Tables, user: int, label: int, stamp: int) -> tuple[int, int]:
    marks, stop = tables.marks[user], ingest.place_after(tables, user, 0, True, stamp)
    while stop and marks[stop - 1].label != label:
        stop -= 1
    first = stop
    while first and marks[first - 1].label == label:
        first -= 1
    return first, stop


@kernel
def places_of_plays(tables: Tables, user: int, low: int, high: int, most: int) -> tuple[int, int]:
    """Of the plays from one time to another: about the first `most`, in whole seconds."""
    timeline = tables.timeline[user]
    first = ingest.place_after(tables, user, low, False, -1)
    if first + most < len(timeline):
        high = min(high, timeline[first + most].time)
    return first, max(first, first_at(timeline, high + 1))


@kernel
def last_mentions(tables: Tables, user: int, own: int, tracks: Array[int]) -> Array[int]:
    """How a user's last play of each track spelled it, or NONE if the window lacks it."""
    timeline, tallies = tables.timeline[user], tables.own_tracks[own]
    mentions = np.full(len(tracks), NONE)
    for at in range(len(tracks) if len(tallies) else 0):
        time = slot_of(tallies, tracks[at]).last
        for place in range(first_at(timeline, time), first_at(timeline, time + 1) if time else 0):
            if timeline[place].track == tracks[at]:
                mentions[at] = tables.reports[user][place].mention
    return mentions


@kernel
def newest_time(tables: Tables) -> int:
    newest = 0
    for user in range(tables.count.users):
        if len(tables.timeline[user]):
            newest = max(newest, tables.timeline[user][-1].time)
    return newest
