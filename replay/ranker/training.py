"""Fitting the ranker to a user's own history, and checking it on a later period."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import Struct

from replay.evaluation.corpus import Corpus, NothingToAsk
from replay.progress import Progress, silent
from replay.ranker.examples import Example, examples, questions
from replay.ranker.fitting import fit
from replay.reading import History
from scoring.hybrid.ranker import Network
from scoring.hybrid.weights import Weights, load_weights, save_weights
from scoring.settings import EngineSettings

TRAINING_QUERIES = 150_000
TEST_QUERIES = 10_000
LEAST_EXAMPLES = 50
EPOCHS = 6


class RankerResult(Struct):
    before: dict[str, float]
    after: dict[str, float]
    queries: int
    kept_old: bool


def collect(
    corpus: Corpus,
    settings: EngineSettings,
    count: int,
    random: np.random.Generator,
    progress: Callable[[int, int], None],
) -> list[Example]:
    found, total = [], min(count, len(corpus.sessions))
    for done, example in enumerate(examples(corpus, settings, count, random)):
        if example:
            found.append(example)
        if done % 500 == 0:
            progress(done, total)
    progress(total, total)
    return found


def train_ranker(
    history: History,
    settings: EngineSettings,
    out: Path,
    random_seed: int = 0,
    progress: Progress = silent,
    keep_better: bool = True,
) -> RankerResult:
    """Fit on the first 80%, from random weights, and write them unless the old ones are better."""
    random = np.random.default_rng(random_seed)
    corpus = Corpus(history, settings.tables, progress=progress)
    later = corpus.sessions.filter("moves_on", pl.col("position") >= corpus.test_start)
    found = collect(
        corpus.before(corpus.test_start),
        settings,
        TRAINING_QUERIES,
        random,
        lambda done, total: progress("Asking", done, total),
    )
    if len(found) < LEAST_EXAMPLES or not len(later):
        raise NothingToAsk(
            f"too little to train on: it takes {LEAST_EXAMPLES} plays that could have been "
            f"foreseen, and sessions in the last 20%; there are {len(found)} and {len(later)}"
        )
    weights = fit(found, EPOCHS, random, lambda done, total: progress("Fitting", done, total))
    later = later[random.permutation(len(later))[:TEST_QUERIES]]
    rivals = [load_weights(settings.ranker), weights]
    before, after = _accuracy(corpus, settings, later, rivals, random, progress)
    kept_old = keep_better and sum(before.values()) >= sum(after.values())
    if not kept_old:
        until = int(corpus.times[corpus.test_start]) if corpus.is_timed else None
        save_weights(weights, f"Fitted by `segue train` to {len(found):,} examples.", out, until)
    return RankerResult(before, after, len(later), kept_old)


def _accuracy(
    corpus: Corpus,
    settings: EngineSettings,
    rows: pl.DataFrame,
    rivals: list[Weights],
    random: np.random.Generator,
    progress: Progress,
) -> list[dict[str, float]]:
    networks = list(map(Network, rivals))
    ranks = np.full((len(rivals), len(rows)), np.inf)
    asked = questions(corpus, settings, rows, random, varied=False)
    for number, (engine, request, answer) in enumerate(asked):
        for rival, network in enumerate(networks):
            engine.hybrid.network = network
            tracks = [track.track_id for track in engine.recommend(request).tracks]
            if answer in tracks:
                ranks[rival, number] = tracks.index(answer) + 1
        progress("Comparing", number + 1, len(rows))
    return [
        {"hr@20": float(np.isfinite(it).mean()), "mrr@20": float((1 / it).mean())} for it in ranks
    ]
