"""Read back from a state which plays count, and their sessions.

The rules for duplicates, skips, bulk stamps and sessions are thereby the engine's own.
"""

import numpy as np
import polars as pl

from state.facts.batch import Plays
from state.facts.names import track_id_of
from state.facts.people import playlist_label
from state.state import State
from state.tables import LISTED, LISTEN, SKIP, UNTIMED
from topics.messages import Playlist

_COLUMNS = ("position", "user", "session", "track", "at")
_START = pl.col("position").min().over("run")


def _reports(state: State) -> pl.DataFrame:
    """Every stored report by user and time. Its `run` stands for its session, if it has one."""
    tables = state.tables
    timeline = tables.timeline.joined()
    labels = np.zeros(len(timeline), np.int64)
    labels[(tables.marks.sizes > 0).repeat(tables.timeline.sizes)] = tables.marks.joined()["label"]
    users = np.arange(len(tables.timeline), dtype=np.int32).repeat(tables.timeline.sizes)
    # A user's spans go by label and then by time, and a long session is stored in parts.
    places = np.flatnonzero(np.isin(timeline["counted_as"], (LISTEN, LISTED)))
    places = places[np.lexsort((labels[places], users[places]))]
    parts = tables.user_spans.joined()["session"]
    runs = np.zeros(len(timeline), np.int32)
    runs[places] = np.cumsum(~tables.sessions["continues"][parts]).repeat(
        tables.listens.sizes[parts]
    )
    columns = {name: timeline[name] for name in ("time", "track", "counted_as")}
    return pl.DataFrame(columns | {"user": users, "label": labels, "run": runs})


def of_plays(state: State, plays: Plays) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The listens and the skips of a log that `state` has learned, as `Corpus.listens`."""
    users = np.array([state.people.ids[user] for user in plays.users], np.int32)
    ids = [track_id_of(*name[:3]) for name in plays.mentions]
    tracks = state.catalogue.tracks_named(ids)[0].astype(np.int32)
    rows = plays.rows
    log = pl.DataFrame(
        {"user": users[rows["user"]], "track": tracks[rows["mention"]], "time": rows["played_at"]}
    )
    # The state has one report for each of these rows, in this order.
    positions = (
        log.with_row_index("position")
        .filter(pl.struct(log.columns).is_first_distinct())
        .sort("user", maintain_order=True)["position"]
    )
    counted_as = pl.col("counted_as")
    started = (
        _reports(state)
        .filter(counted_as != LISTED)
        .with_columns(positions.cast(pl.Int64))
        .filter(counted_as.is_in([LISTEN, UNTIMED, SKIP]))
        .with_columns(at=pl.col("time").shift())
        .with_columns(session=pl.when(counted_as == LISTEN).then(_START))
    )
    is_skip = counted_as == SKIP
    return started.filter(~is_skip).select(_COLUMNS), started.filter(is_skip).select(_COLUMNS)


def of_playlists(state: State, playlists: list[Playlist]) -> pl.DataFrame:
    """The entries of the playlists that `state` holds, as `Corpus.listens`."""
    labels = [playlist_label(str(playlist.id)) for playlist in playlists]
    position = pl.col("label").replace_strict(labels, range(len(labels)), return_dtype=pl.Int64)
    return (
        _reports(state)
        .filter(counted_as=LISTED)
        .with_columns(position=position, session=position, at=pl.lit(None, pl.UInt32))
        .select(_COLUMNS)
    )
