"""The three ways to split a corpus into what is learned and what is asked."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from replay.evaluation.corpus import Corpus, NothingToAsk
from replay.evaluation.folds import Fold
from replay.progress import Progress, silent
from replay.reading import History
from scoring.settings import EngineSettings
from topics.messages import Playlist

FOLDS = 4
TRAINING_SESSIONS = 5


def stream(corpus: Corpus, random_seed: int) -> Iterator[Fold]:
    """Ask for each play of the test period that goes on to another track, then learn it."""
    later = pl.col("position") >= corpus.test_start
    yield Fold(corpus, corpus.sessions.filter("moves_on", later))


def sliding_window(corpus: Corpus, random_seed: int) -> Iterator[Fold]:
    """Kamehkhosh et al. (2016), section 3.2: each fold tests one session further back."""
    sessions_to_come = pl.int_range(pl.len()).reverse().over("user")
    answers = (
        corpus.sessions.filter(
            pl.col("session").is_last_distinct(), pl.col("row") > pl.col("start")
        )
        .filter(pl.len().over("user") >= FOLDS + TRAINING_SESSIONS)
        .with_columns(back=sessions_to_come)
    )
    for back in range(FOLDS):
        window = answers.filter(pl.col("back").is_between(back + 1, back + TRAINING_SESSIONS))
        training = corpus.sessions.filter(pl.col("session").is_in(window["session"].implode()))
        yield Fold(corpus, answers.filter(back=back), training)


def cross_validation(corpus: Corpus, random_seed: int) -> Iterator[Fold]:
    """Hide the last track of a quarter of the playlists, and learn the other playlists."""
    sessions = corpus.sessions["session"].unique(maintain_order=True)
    shuffled = np.random.default_rng(random_seed).permutation(sessions.to_numpy())
    answers = corpus.sessions.filter(
        "moves_on",
        pl.col("session").is_last_distinct(),
        pl.struct("session", "track").is_first_distinct(),
    )
    for held_out in np.array_split(shuffled, FOLDS):
        tested = pl.col("session").is_in(pl.Series(held_out).implode())
        training = corpus.sessions.filter(~tested)
        yield Fold(corpus, answers.filter(tested), training, excludes_opening=True)


class Protocol(NamedTuple):
    folds: Callable[[Corpus, int], Iterator[Fold]]
    # What a corpus must have for the protocol to ask anything.
    needs: str
    # How it splits, for a reader of its results.
    split: str
    # What a reader of its results must know.
    caveat: str | None = None
    lifts_bounds: bool = False


PROTOCOLS = {
    "stream": Protocol(
        stream,
        "a session of two different tracks in its last 20%",
        "The first 80% of the listens, by time, are learned. Each later one that goes on to"
        " another track in a session is a query, and is learned only after it is asked.",
    ),
    "sliding-window": Protocol(
        sliding_window,
        f"a user with {FOLDS + TRAINING_SESSIONS} sessions of two or more tracks",
        f"The last track of each of a user's last {FOLDS} sessions is a query. For each, the"
        f" {TRAINING_SESSIONS} sessions before it are learned.",
        "This protocol trains on other users' future. Serving bounds and padding are off.",
        lifts_bounds=True,
    ),
    "cross-validation": Protocol(
        cross_validation,
        "a playlist whose last track is not in its opening",
        f"The playlists are dealt into {FOLDS} folds. The last track of each is a query, with the"
        " other folds learned.",
        "This protocol ignores the order of the playlists. Serving bounds and padding are off.",
        lifts_bounds=True,
    ),
}


def usual_protocol(history: History) -> str:
    has_playlists = any(isinstance(fact, Playlist) for fact in history.facts)
    return "cross-validation" if has_playlists and not len(history.plays) else "stream"


class Plan(Struct, frozen=True, kw_only=True):
    """Which queries are asked. Every model gets the same ones."""

    protocol: str = "stream"
    mode: str = "next"
    # The size of a seeded sample, or None for every query.
    queries: int | None = None
    random_seed: int = 0

    def in_force(self, settings: EngineSettings) -> EngineSettings:
        lifts_bounds = PROTOCOLS[self.protocol].lifts_bounds
        return EngineSettings.unbounded(settings) if lifts_bounds else settings

    def corpus(
        self, history: History, settings: EngineSettings, progress: Progress = silent
    ) -> Corpus:
        return Corpus(history, settings.tables, self.protocol == "cross-validation", progress)

    def folds(self, corpus: Corpus, since: int = 0) -> list[Fold]:
        """The folds that have a query, asking for nothing before the position `since`."""
        protocol = PROTOCOLS[self.protocol]
        folds = list(protocol.folds(corpus, self.random_seed))
        eligible = pl.col("position") >= since
        if self.mode == "discover":
            eligible &= ~pl.col("heard")
        for fold in folds:
            fold.queries = fold.queries.filter(eligible)
        sizes = [len(fold.queries) for fold in folds]
        if not any(sizes):
            unheard = ", with an answer that the user had not heard" * (self.mode == "discover")
            raise NothingToAsk(f"no queries: {self.protocol} needs {protocol.needs}{unheard}")
        if self.queries is not None:
            chosen = np.random.default_rng(self.random_seed).permutation(sum(sizes)) < self.queries
            for fold, mask in zip(folds, np.split(chosen, np.cumsum(sizes)), strict=False):
                fold.queries = fold.queries.filter(mask)
        return [fold for fold in folds if len(fold.queries)]
