"""The frozen split: the plays before a cut-off, and queries from the two weeks after it."""

import hashlib
import random
import time
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import Struct

from replay.reading import ReadOptions, read_history
from state.facts.names import track_id_of
from topics.errors import SegueError

APRIL_2009 = 1_238_544_000
TEST_SECONDS = 14 * 86400
SESSION_GAP = 1800
LONGEST_OPENING = 50
QUERIES = 4000
COPY_SHIFT = 601


class Query(Struct, frozen=True):
    """The opening of a session, and the track that came next."""

    user: str
    at: int
    recent: list[dict[str, str | None]]
    answer: str

    def request(self, last: int = LONGEST_OPENING, **fields: Any) -> dict[str, Any]:
        return {"user": self.user, "recent": self.recent[-last:], "at": self.at, "n": 20} | fields


class Split(Struct):
    """Each frame has user, played_at, track_id, artist and title, and is in order of time."""

    train: pl.DataFrame
    # From the cut-off to the end of the log.
    later: pl.DataFrame
    queries: list[Query]


def read_log(path: Path) -> pl.DataFrame:
    plays = read_history([path], ReadOptions(), time.time()).plays
    tracks = pl.DataFrame(
        [(track_id_of(*mention[:3]), *mention[1:3]) for mention in plays.mentions],
        dict.fromkeys(["track_id", "artist", "title"], pl.String),
        orient="row",
    )
    # Renumbered, so that an id says nothing of its artist or its place on an album.
    shuffled = sorted(set(tracks["track_id"]), key=lambda id: hashlib.sha256(id.encode()).digest())
    opaque = {track: f"t{number}" for number, track in enumerate(shuffled)}
    tracks = tracks.with_columns(pl.col("track_id").replace_strict(opaque))
    log = pl.DataFrame(
        {
            "user": pl.Series(plays.users, dtype=pl.String)[plays.rows["user"]],
            "played_at": plays.rows["played_at"].astype("i8"),
        }
    ).hstack(tracks[plays.rows["mention"]])
    key = ["played_at", "user", "track_id"]
    return log.unique(key, keep="first", maintain_order=True).sort(key)


def split_log(log: pl.DataFrame, plays: int | None = None) -> Split:
    """Cut at April 2009 or, in a log that does not span it, before its last two weeks.

    `plays` keeps only that many on each side of the cut-off.
    """
    if log.is_empty():
        raise SegueError("the benchmarks need a log of plays")
    first, last = log["played_at"][0], log["played_at"][-1]
    cut = APRIL_2009 if first < APRIL_2009 < last else max(last - TEST_SECONDS, (first + last) // 2)
    at = pl.col("played_at")
    train, later = log.filter(at < cut), log.filter(at >= cut)
    queries = _queries(later.filter(at <= cut + TEST_SECONDS))
    if train.is_empty() or not queries:
        raise SegueError("the log is too short to split into training plays and queries")
    sample = random.Random(0).sample(queries, min(QUERIES, len(queries)))
    return Split(train.tail(plays or len(train)), later.head(plays or len(later)), sample)


def _queries(plays: pl.DataFrame) -> list[Query]:
    open_sessions: dict[str, tuple[int, list[dict[str, str | None]]]] = {}
    queries = []
    for user, at, track, artist in plays.select("user", "played_at", "track_id", "artist").rows():
        previous, opening = open_sessions.get(user, (at, []))
        if at - previous > SESSION_GAP:
            opening = []
        if 1 <= len(opening) <= LONGEST_OPENING and opening[-1]["track_id"] != track:
            queries.append(Query(user, previous, opening, track))
        open_sessions[user] = (at, [*opening, {"track_id": track, "artist": artist}])
    return queries


def with_sessions(plays: pl.DataFrame) -> pl.DataFrame:
    """The plays by user and time, with a number for each session."""
    starts = (pl.col("played_at").diff() > SESSION_GAP) | (pl.col("user") != pl.col("user").shift())
    by_user = plays.sort("user", maintain_order=True)
    return by_user.with_columns(session=starts.fill_null(True).cum_sum())


def enlarged(plays: pl.DataFrame, copies: int) -> list[pl.LazyFrame]:
    """Copies under new user names, a little earlier each. Every other one has new track ids."""
    return [
        plays.lazy().with_columns(
            pl.col("user") + f"-{copy}" * (copy > 0),
            (pl.col("played_at") - COPY_SHIFT * copy).clip(0),
            pl.col("track_id") + f"-{copy}" * (copy % 2),
        )
        for copy in range(copies)
    ]
