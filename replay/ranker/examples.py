"""Questions whose answers are known, put to the engine as a log goes by."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from replay.evaluation.corpus import Corpus
from scoring.engine import Engine
from scoring.hybrid.evidence import SEEDS
from scoring.hybrid.layout import FEATURES, TRACK_VOTES
from scoring.hybrid.model import Hybrid
from scoring.settings import EngineSettings
from state.tables import DAY
from topics.requests import Request, Seed

# Shares of the questions. The others ask of a stored session.
WITH_RECENT = 0.55
ANONYMOUS = 0.1  # of those with `recent`
DISCOVER = 0.12
# `recent` meets the log as it was some midnights ago, or for these days as the session began.
STALEST_DAYS, FRESH_DAYS = 14, 2
# Of the others: those asked as the last play began, and as the next begins. The rest, in between.
AT_LAST_PLAY, AT_NEXT_PLAY = 0.35, 0.55

# An example keeps its likeliest wrong candidates, and a weighted sample of the rest.
HARD_NEGATIVES = 31
SAMPLED_NEGATIVES = 32
WIDTH = 1 + HARD_NEGATIVES + SAMPLED_NEGATIVES
ABSENT_LOGIT = -1e4
_HEARD = [FEATURES.index("plays"), FEATURES.index("in_session")]


class Example(NamedTuple):
    """The answer is the first candidate."""

    features: np.ndarray  # WIDTH × features
    offsets: np.ndarray  # the log of how many candidates each one stands for
    context: np.ndarray
    unheard: bool


class _Openings:
    """Parts of sessions as a player would tell of them, with the skips."""

    def __init__(self, corpus: Corpus) -> None:
        # By row, since a corpus that was cut short lacks some.
        self._corpus, self._positions = corpus, np.zeros(len(corpus.session_tracks), np.int64)
        self._positions[corpus.sessions["row"]] = corpus.sessions["position"]
        by_user = corpus.skips.partition_by("user", as_dict=True)
        self._skips = {
            user: it.select("position", "track").to_numpy() for (user,), it in by_user.items()
        }

    def between(self, user: int, first: int, stop: int) -> list[Seed]:
        """From one row of the sessions, until another."""
        seed, positions = self._corpus.labels.seed, self._positions[first:stop]
        seeds = list(map(seed, self._corpus.session_tracks[first:stop].tolist()))
        if (skips := self._skips.get(user)) is not None:
            low, high = skips[:, 0].searchsorted(self._positions[[first, stop]])
            for position, track in skips[low:high][::-1].tolist():
                seeds.insert(positions.searchsorted(position), replace(seed(track), skipped=True))
        return seeds


def questions(
    corpus: Corpus,
    settings: EngineSettings,
    rows: pl.DataFrame,
    random: np.random.Generator,
    varied: bool = True,
) -> Iterator[tuple[Engine, Request, str]]:
    """For some of `corpus.sessions`: an engine that knows only the past, a request, the answer."""
    rows = _with_knowledge(corpus, rows, random, varied).sort("known", "row")
    if not len(rows):
        return
    engine, labels, known = Engine(settings), corpus.labels, rows["known"].to_numpy()
    for batch, _ in corpus.batches(np.arange(known[0])):
        engine.apply(batch)
    openings = _Openings(corpus)
    columns = rows.select("user", "row", "start", "at", "recent").iter_rows()
    for lesson, (user, row, start, at, recent) in zip(corpus.lessons(known), columns, strict=True):
        if lesson:
            engine.apply(lesson)
        request = Request(user=corpus.users[user], at=at or 0)
        if recent:
            request.recent = [*openings.between(user, max(start, row - SEEDS), row)]
            if varied and random.random() < ANONYMOUS:
                request.user = None
        if varied and random.random() < DISCOVER:
            request.mode = "discover"
        yield engine, request, labels.track_ids[corpus.session_tracks[row]]


def _with_knowledge(
    corpus: Corpus, rows: pl.DataFrame, random: np.random.Generator, varied: bool
) -> pl.DataFrame:
    """Add whether each question gives `recent`, and the position up to which the log is `known`."""
    if not corpus.is_timed:
        return rows.with_columns(recent=True, known="position")
    times = corpus.times
    now = times[rows["position"].to_numpy()].astype(np.int64)
    days = now // DAY - random.integers(-FRESH_DAYS, STALEST_DAYS, size=len(rows))
    stale = np.searchsorted(times, days * DAY)
    recent = pl.col("moves_on") & pl.Series(random.random(len(rows)) < WITH_RECENT * varied)
    waited = (random.random(len(rows)) - AT_LAST_PLAY) / (1 - AT_LAST_PLAY - AT_NEXT_PLAY)
    pause = (pl.Series(now) - pl.col("at")) * pl.Series(waited.clip(0, 1) * varied) * ~recent
    return rows.with_columns(
        recent=recent,
        known=pl.when(recent)
        .then(pl.min_horizontal(pl.Series(stale), "session"))
        .otherwise("position"),
        at=pl.when("moves_on").then(pl.col("at") + pause.cast(pl.Int64)).otherwise(pl.Series(now)),
    )


def examples(
    corpus: Corpus, settings: EngineSettings, count: int, random: np.random.Generator
) -> Iterator[Example | None]:
    """One for each of about `count` questions, or None where the shortlist lacks the answer."""
    opens = (pl.col("row") == pl.col("start")) & corpus.is_timed
    rows = corpus.sessions.filter(pl.col("moves_on") | opens)
    # Later plays are likelier: a service spends most of its life with a history.
    luck = random.random(len(rows)) / (
        0.25 + rows["position"].rank().to_numpy() / max(1, len(rows))
    )
    rows = rows[np.argsort(luck)[:count]]
    for engine, request, answer in questions(corpus, settings, rows, random):
        model = engine.hybrid
        engine.context.open(request, 1)
        if not (tracks := engine.context.names.tracks(answer)):
            yield None
            continue
        model.propose(request)
        places = np.flatnonzero(model.shortlisted() == tracks[0])
        yield _example(model, int(places[0]), random) if len(places) else None


def _example(model: Hybrid, answer: int, random: np.random.Generator) -> Example:
    features = model.features()
    priors = features[:, : len(TRACK_VOTES)].sum(1)
    priors[answer] = np.inf
    order = np.argsort(-priors, kind="stable")
    kept, rest = order[: 1 + HARD_NEGATIVES], order[1 + HARD_NEGATIVES :]
    sampled = random.permutation(rest)[:SAMPLED_NEGATIVES]
    chosen = np.concatenate([kept, sampled])
    offsets = np.full(WIDTH, ABSENT_LOGIT, np.float32)
    offsets[: len(kept)] = 0
    offsets[len(kept) : len(chosen)] = np.log(max(1, len(rest) / SAMPLED_NEGATIVES))
    table = np.zeros((WIDTH, len(FEATURES)), np.float16)
    table[: len(chosen)] = features[chosen]
    heard = features[answer, _HEARD].any()
    return Example(table, offsets, model.context_features(), not heard)
