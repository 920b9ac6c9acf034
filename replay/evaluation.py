"""Run a plan: ask each fold's queries, and score the lists as they come."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import orjson
import polars as pl
from msgspec import Struct

from replay import metrics
from replay.asking import Answers, OpenTarget, ask, in_process
from replay.contenders import Contender
from replay.folds import Fold
from replay.progress import Progress, silent
from replay.protocols import PROTOCOLS, Plan
from scoring.settings import EngineSettings


class Outcome(Struct):
    """A row for each query, in `queries` and in each contender's `scores`."""

    queries: pl.DataFrame
    scores: dict[str, pl.DataFrame]
    # The share of the catalogue that each contender put in the head of some list.
    coverage: dict[str, float]


def evaluate(
    folds: list[Fold],
    plan: Plan,
    contenders: list[Contender],
    settings: EngineSettings,
    *,
    open_target: OpenTarget = in_process,
    lists: BinaryIO | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Put every query to every contender, in one pass. `lists` gets a line for each query."""
    if PROTOCOLS[plan.protocol].lifts_bounds:
        settings = settings.unbounded()
    labels = folds[0].corpus.labels
    queries = pl.concat(fold.queries for fold in folds)
    scores: dict[str, list[pl.DataFrame]] = {each.label: [] for each in contenders}
    # The last place stands for no track.
    listed = {label: np.zeros(len(labels.track_ids) + 1, bool) for label in scores}
    done = 0
    for fold in folds:
        with open_target(settings) as target:
            for answers in ask(fold, target, contenders, plan.mode, progress):
                truths = [labels.track_ids[track] for track in answers.queries["track"]]
                ranks = {}
                for label, tracks in answers.lists.items():
                    ranks[label] = metrics.ranks_of(truths, tracks)
                    heads = metrics.heads_of(tracks, labels.numbers)
                    listed[label][heads] = True
                    columns = metrics.qualities(fold, answers.queries, heads)
                    columns["rank"] = np.array(ranks[label], np.int16)
                    columns["seconds"] = np.array(answers.seconds[label], np.float32)
                    scores[label].append(pl.DataFrame(columns, nan_to_null=True))
                if lists is not None:
                    lists.writelines(_lines(fold, answers, truths, ranks))
                done += len(truths)
                progress("Asking", done, len(queries))
    return Outcome(
        queries,
        {label: pl.concat(parts, rechunk=True) for label, parts in scores.items()},
        {label: int(tracks[:-1].sum()) / len(labels.numbers) for label, tracks in listed.items()},
    )


def _lines(
    fold: Fold, answers: Answers, truths: list[str], ranks: dict[str, list[int]]
) -> Iterator[bytes]:
    facts = answers.queries.select("user", "at", "heard", "repeating").iter_rows()
    for query, (user, at, heard, repeating) in enumerate(facts):
        line = {
            "user": fold.corpus.users[user],
            "at": at,
            "answer": truths[query],
            "heard": heard,
            "repeating": repeating,
            "models": {
                label: {"rank": ranks[label][query] or None, "tracks": lists[query]}
                for label, lists in answers.lists.items()
            },
        }
        yield orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
