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
from replay.ranker.examples import Example
from replay.ranker.fitting import fit
from replay.ranker.training import collect
from replay.reading import History, ReadOptions, read_history
from scoring.hybrid.weights import save_weights
from scoring.settings import EngineSettings

APRIL_2009 = 1_238_544_000
EPOCHS = 8
QUERIES = 160_000
LONE_SHARE = 0.25
ABOUT = (
    "For non-commercial use only, as are the data that they were fitted to: Last.fm 1K (collected "
    "by Òscar Celma; Last.fm's data), Yes.com playlists (Chen, Moore, Turnbull and Joachims, KDD "
    "2012), and the playlists of Politecnico di Milano's 2018 recommender systems challenge. "
    "Also four people's Spotify and Last.fm exports, which they published with no stated licence."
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
    yield "thinned", History(variations.thinned(plays, random)), 0.08
    yield "newcomers", History(variations.newcomers(plays, random)), 0.15
    yield (
        "no artists",
        History(variations.without_artists(variations.thinned(plays, random, 0.4))),
        0.06,
    )
    for lone in variations.lone_listeners(plays, random):
        yield "one listener", History(lone), 0.1 / variations.LONE_LISTENERS


def lone_histories(
    history: History, settings: EngineSettings
) -> Iterator[tuple[str, History, float]]:
    """The first 80% of each listener's plays, as it is and as a scrobbler would have sent it."""
    for name, plays in variations.each_listener(history.plays):
        plays = plays.take(slice(len(plays) * 4 // 5))
        yield name, History(plays), LONE_SHARE
        if len(skips := Corpus(History(plays), settings.tables).skips):
            scrobbled = variations.scrobbled(plays, skips["position"].to_numpy())
            yield f"{name}, scrobbled", History(scrobbled), LONE_SHARE / 4


def examples_in(file: Path, is_lone: bool, until: int, queries: int) -> list[Example]:
    """They depend on no other file."""
    random, settings, examples = np.random.default_rng(0), EngineSettings(), []
    whole = read_history([file], ReadOptions(), time.time())
    parts = lone_histories(whole, settings) if is_lone else mix(whole, until, random)
    for name, history, share in parts:
        corpus = Corpus(history, settings.tables)
        if not corpus.is_timed:
            # A playlist's last track is what cross-validation asks for.
            corpus.sessions = corpus.sessions.filter(~pl.col("session").is_last_distinct())
        found = collect(corpus, settings, int(queries * share), random, lambda *_: None)
        print(f"{file.name}, {name}: {len(found):,} examples", file=sys.stderr)
        examples += found
    return examples


def main(
    files: Annotated[list[Path], typer.Argument(help="Logs and sets of playlists, each whole.")],
    out: Annotated[Path, typer.Option(help="The file of weights to write.")],
    until: Annotated[int, typer.Option(help="Use only plays before this time.")] = APRIL_2009,
    queries: Annotated[int, typer.Option(help="Questions for each whole log.")] = QUERIES,
    listeners: Annotated[
        Path | None, typer.Option(help="People's histories, of which the first 80% are used.")
    ] = None,
) -> None:
    examples = [it for file in files for it in examples_in(file, False, until, queries)]
    examples += examples_in(listeners, True, until, queries) if listeners else []
    weights = fit(examples, EPOCHS, np.random.default_rng(0), lambda *_: None)
    save_weights(weights, ABOUT, out, until)


if __name__ == "__main__":
    typer.run(main)
