"""Fit the weights that ship with Segue: `python -m replay.ranker.shipped --help`."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

from replay.evaluation.corpus import Corpus
from replay.ranker import variations
from replay.ranker.fitting import fit
from replay.ranker.training import collect
from replay.reading import History, ReadOptions, read_history
from scoring.hybrid.weights import save_weights
from scoring.settings import EngineSettings

APRIL_2009 = 1_238_544_000
EPOCHS = 10
ABOUT = (
    "For non-commercial use only, as are the data that they were fitted to: Last.fm 1K (collected "
    "by Òscar Celma; Last.fm's data), Yes.com playlists (Chen, Moore, Turnbull and Joachims, KDD "
    "2012), and the playlists of Politecnico di Milano's 2018 recommender systems challenge."
)


def mix(
    history: History, until: int, random: np.random.Generator
) -> Iterator[tuple[str, History, float]]:
    """A history and its poorer copies, each with its share of the questions."""
    if not len(history.plays):
        yield "playlists", history, 0.3
        return
    plays = history.plays.take(history.plays.rows["played_at"] < until)
    yield "whole", History(plays), 1
    yield "thinned", History(variations.thinned(plays, random)), 0.15
    yield "newcomers", History(variations.newcomers(plays, random)), 0.3
    yield (
        "no artists",
        History(variations.without_artists(variations.thinned(plays, random, 0.4))),
        0.12,
    )
    for lone in variations.lone_listeners(plays, random):
        yield "one listener", History(lone), 0.15 / variations.LONE_LISTENERS


def main(
    files: Annotated[list[Path], typer.Argument(help="Logs and sets of playlists, each whole.")],
    out: Annotated[Path, typer.Option(help="The file of weights to write.")],
    until: Annotated[int, typer.Option(help="Use only plays before this time.")] = APRIL_2009,
    queries: Annotated[int, typer.Option(help="Questions for each whole log.")] = 200_000,
) -> None:
    random, settings, examples = np.random.default_rng(0), EngineSettings(), []
    for file in files:
        for name, history, share in mix(
            read_history([file], ReadOptions(), time.time()), until, random
        ):
            corpus = Corpus(history, settings.tables)
            if not corpus.is_timed:
                # A playlist's last track is what cross-validation asks for.
                corpus.sessions = corpus.sessions.filter(~pl.col("session").is_last_distinct())
            found = collect(corpus, settings, int(queries * share), random, lambda *_: None)
            print(f"{file.name}, {name}: {len(found):,} examples", file=sys.stderr)
            examples += found
    save_weights(fit(examples, EPOCHS, random, lambda *_: None), ABOUT, out)


if __name__ == "__main__":
    typer.run(main)
