"""The way from Python into the kernels that change the facts."""

import numpy as np

from state import ingest
from state.batch import blank_rows
from state.counting import count_sessions
from state.tables import DAY, Tables

_NO_PLAYS = blank_rows(0)
_NO_LABELS = np.zeros(0, np.int64)


def store(tables: Tables, plays: np.ndarray, labels: list[int], playlist: bool = False) -> None:
    """Store rows of a batch whose users, mentions and sources are already internal ids."""
    times = plays["played_at"]
    order = (plays["user"].astype(np.int64) << 32 | times).argsort(kind="stable")
    tables.extend("days", int(times.max()) // DAY + 1)
    action = ingest.STORE_PLAYLIST if playlist else ingest.STORE_PLAYS
    _change(tables, action, order, plays, np.array(labels, np.int64))


def delete(tables: Tables, user: int, label: int) -> None:
    """Delete one of a user's playlists or, with the label NONE, all their reports."""
    _change(tables, ingest.DELETE, np.array([user, label], np.int64))


def set_artists(tables: Tables, tracks: np.ndarray, artists: np.ndarray) -> None:
    _change(tables, ingest.SET_ARTISTS, np.concatenate([tracks, artists], dtype=np.int64))


def _change(
    tables: Tables,
    action: int,
    numbers: np.ndarray,
    plays: np.ndarray = _NO_PLAYS,
    labels: np.ndarray = _NO_LABELS,
) -> None:
    # At worst each report opens a session before its old one is dropped.
    tables.reserve("sessions", 2 * (int(tables.totals["reports"]) + len(plays)))
    uncounted = ingest.change(tables, action, numbers, plays, labels)
    uncounted.sort()
    count_sessions(tables, uncounted)
