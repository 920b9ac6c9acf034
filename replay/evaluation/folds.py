"""One round of a protocol: what is learned, what is asked, and in which order."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from replay.evaluation.corpus import Corpus
from topics import limits
from topics.requests import Request

NEVER = np.iinfo(np.int64).max
FROM_THE_START = -1


class Earliest:
    """The least `value` that a table has for each track of each `owner`."""

    def __init__(self, table: pl.DataFrame, owner: str, value: str) -> None:
        key = pl.col(owner).cast(pl.Int64) * 2**32 + pl.col("track")
        least = table.group_by(key=key).agg(pl.col(value).min()).sort("key")
        self._keys = np.append(least["key"].to_numpy(), NEVER)
        self._values = np.append(least[value].cast(pl.Int64).to_numpy(), NEVER)

    def of(self, owners: np.ndarray, tracks: np.ndarray) -> np.ndarray:
        keys = owners.astype(np.int64) * 2**32 + tracks
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, self._values[places], NEVER)


class Fold:
    """Queries, and what their listeners had heard when each was asked.

    `asked` holds the rows of `corpus.sessions` that are answers. With `training`, the engine
    learns those rows and nothing else. Without, it learns the corpus in order between queries.
    """

    def __init__(
        self,
        corpus: Corpus,
        asked: pl.DataFrame,
        training: pl.DataFrame | None = None,
        excludes_opening: bool = False,
    ) -> None:
        self.corpus, self.training, self.excludes_opening = corpus, training, excludes_opening
        learned = corpus.listens
        if training is not None:
            learned = training.with_columns(position=FROM_THE_START)
        tested = corpus.sessions.filter(pl.col("session").is_in(asked["session"].implode()))
        self._learned = Earliest(learned, "user", "position")
        self._in_session = Earliest(tested, "session", "row")
        self.queries = self._with_repetition_mode(tested).filter(
            pl.col("row").is_in(asked["row"].implode())
        )
        self.queries = self.queries.sort("position", "row")
        heard = self.had_heard(self.queries, self.queries["track"].to_numpy()[:, None])
        self.queries = self.queries.with_columns(heard=heard.ravel())

    def _with_repetition_mode(self, tested: pl.DataFrame) -> pl.DataFrame:
        """A listener is repeating when over half of the opening's tracks were heard before it."""
        user, session, track, row = (
            tested[name].to_numpy() for name in ("user", "session", "track", "row")
        )
        new_to_session = self._in_session.of(session, track) == row
        vote = np.where(self._learned.of(user, track) < session, 1, -1) * new_to_session
        lead = pl.col("repeating").cum_sum().shift().over("session")
        return tested.with_columns(repeating=vote).with_columns(lead > 0)

    def had_heard(self, queries: pl.DataFrame, tracks: np.ndarray) -> np.ndarray:
        """For a row of tracks for each query, whether its listener had heard each."""
        user, position, session, row = (
            queries[name].to_numpy()[:, None] for name in ("user", "position", "session", "row")
        )
        earlier = self._learned.of(user, tracks) < position
        return earlier | (self._in_session.of(session, tracks) < row)

    def requests(self, n: int, mode: Any) -> Iterator[Request]:
        """Each query as a player would put it. Nothing of its answer is in it."""
        corpus = self.corpus
        engine_has_opening = self.training is None and corpus.is_timed
        for user, at, start, row in self.queries.select("user", "at", "start", "row").iter_rows():
            request = Request(user=corpus.users[user], at=at, n=n, mode=mode)
            if not engine_has_opening:
                opening = corpus.session_tracks[start:row].tolist()
                request.recent = list(map(corpus.labels.seed, opening[-limits.RECENT_TRACKS :]))
                if self.excludes_opening:
                    request.exclude = [corpus.labels.track_ids[track] for track in opening]
            yield request
