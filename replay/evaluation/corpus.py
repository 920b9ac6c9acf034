"""The plays, or the playlists, that a protocol splits."""

from collections.abc import Iterator
from copy import copy
from itertools import pairwise

import numpy as np
import polars as pl
from msgspec.structs import replace

from replay.evaluation import listens
from replay.evaluation.labels import Labels
from replay.progress import Progress, silent
from replay.reading import History
from state.facts.batch import Batch, Plays
from state.settings import UNBOUNDED, TableSettings
from state.state import State
from topics.errors import SegueError
from topics.messages import Fact, PlayingNow, Playlist, Verdict

WARM_UP = 0.8
_PLAYS_IN_BATCH, _PLAYLISTS_IN_BATCH = 200_000, 1000
# Lessons are cut from a stretch of this many plays, as a cut costs time for each name in it.
_STRETCH = 10_000


class NothingToAsk(SegueError):
    code = "nothing_to_ask"


class Corpus:
    """A history's plays or, if it has none or `prefers_playlists`, its playlists.

    Whatever else it holds, such as tags and follows, is known from the start.

    `listens` has a row for each play that was heard, or each entry of a playlist:

        position     the place of the play, or of the playlist, in the history
        user, track  places in `users` and `labels.track_ids`
        session      the position at which its session starts; null if stamped in bulk
        at           the time of the user's play before it; null in a playlist

    `skips` has the same for each skip, by user and position.

    `sessions` has the listens that are in a session, session by session, and also:

        row, start   its place in `session_tracks`, and that of its session's first
        moves_on     it continues a session with another track than the one before
    """

    def __init__(
        self,
        history: History,
        tables: TableSettings,
        prefers_playlists: bool = False,
        progress: Progress = silent,
    ) -> None:
        # Only sessions are read back, so the narrowest window saves counting pairs.
        state, done = State(replace(tables, pair_window=1, window_plays=UNBOUNDED)), 0
        for batch in history.batches(_PLAYS_IN_BATCH):
            state.apply(batch)
            done += sum(len(part) if isinstance(part, Plays) else 1 for part in batch)
            progress("Finding sessions", done, len(history.plays) + len(history.facts))
        self.labels, self.users = Labels(state), state.people.names

        # What is playing now, and what is loved or banned by then, would tell of the log's end.
        facts: list[Fact] = [it for it in history.facts if not isinstance(it, PlayingNow | Verdict)]
        latest = {fact.id: fact for fact in facts if isinstance(fact, Playlist)}
        self._playlists = [latest[name] for name in latest if name in state.people.playlists]
        self._plays = history.plays
        self.is_timed = len(self._plays) > 0 and not (prefers_playlists and self._playlists)
        if self.is_timed:
            self._background = History(self._plays.take(slice(0)), facts)
            self.listens, self.skips = listens.of_plays(state, self._plays)
        elif self._playlists:
            others: list[Fact] = [fact for fact in facts if not isinstance(fact, Playlist)]
            self._background = History(self._plays, others)
            self.listens = listens.of_playlists(state, self._playlists)
            self.skips = self.listens.clear()
        else:
            raise NothingToAsk("no queries: there are neither plays nor playlists")

        opens = pl.col("session").ne_missing(pl.col("session").shift())
        self.sessions = (
            self.listens.drop_nulls("session")
            .sort("session", maintain_order=True)
            .with_row_index("row")
            .with_columns(
                start=pl.when(opens).then("row").forward_fill(),
                moves_on=~opens & (pl.col("track") != pl.col("track").shift()),
            )
        )
        self.session_tracks = self.sessions["track"].to_numpy()

    @property
    def test_start(self) -> int:
        """The position that ends the warm-up."""
        positions = self.listens["position"].sort()
        return positions[int(len(positions) * WARM_UP)] if len(positions) else 0

    @property
    def times(self) -> np.ndarray:
        """When each position was played."""
        return np.ascontiguousarray(self._plays.rows["played_at"])

    def before(self, position: int) -> Corpus:
        """The corpus as it was before a position."""
        earlier = copy(self)
        earlier.listens = self.listens.filter(pl.col("position") < position)
        earlier.sessions = self.sessions.filter(pl.col("position") < position)
        return earlier

    def batches(self, positions: np.ndarray) -> Iterator[tuple[Batch, int]]:
        """What is known from the start, and then these positions, with a count of those done."""
        for batch in self._background.batches(_PLAYS_IN_BATCH):
            yield batch, 0
        size = _PLAYS_IN_BATCH if self.is_timed else _PLAYLISTS_IN_BATCH
        for start in range(0, len(positions), size):
            some = positions[start : start + size]
            if self.is_timed:
                yield [self._plays.take(some)], start + len(some)
            else:
                yield [self._playlists[position] for position in some], start + len(some)

    def lessons(self, positions: np.ndarray) -> Iterator[Batch]:
        """For each of some rising positions, what lies between the one before and it."""
        stretch, offset = self._plays.take(slice(0)), 0
        for start, end in pairwise(map(int, np.append(positions[0], positions))):
            if start == end:
                yield []
            elif not self.is_timed:
                yield list(self._playlists[start:end])
            else:
                if end > offset + len(stretch):
                    stretch = self._plays.take(slice(start, max(end, start + _STRETCH)))
                    offset = start
                yield [stretch.take(slice(start - offset, end - offset))]
