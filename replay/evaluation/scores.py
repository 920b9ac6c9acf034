"""Run a plan: ask each fold's queries, and score the lists as they come."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import orjson
import polars as pl
from msgspec import Struct

from replay.evaluation import metrics
from replay.evaluation.folds import Fold
from replay.evaluation.query_loop import Answers, Asker


class Outcome(Struct):
    """A row for each query, in `queries` and in each contender's `scores`."""

    queries: pl.DataFrame
    scores: dict[str, pl.DataFrame]
    # The share of the catalogue that each contender put in the head of some list.
    coverage: dict[str, float]


def score_lists(asker: Asker, folds: list[Fold], lists: BinaryIO | None = None) -> Outcome:
    """Score each contender on each query. `lists` gets a line for each query."""
    labels = folds[0].corpus.labels
    scores: dict[str, list[pl.DataFrame]] = {each.label: [] for each in asker.contenders}
    # The last place stands for no track.
    listed = {label: np.zeros(len(labels.track_ids) + 1, bool) for label in scores}
    for answers in asker.ask(folds):
        truths = [labels.track_ids[track] for track in answers.queries["track"]]
        ranks = {}
        for label, tracks in answers.lists.items():
            ranks[label] = metrics.ranks_of(truths, tracks)
            heads = metrics.heads_of(tracks, labels.numbers)
            listed[label][heads] = True
            columns = metrics.qualities(answers.fold, answers.queries, heads)
            columns["rank"] = np.array(ranks[label], np.int16)
            columns["seconds"] = np.array(answers.seconds[label], np.float32)
            scores[label].append(pl.DataFrame(columns, nan_to_null=True))
        if lists is not None:
            lists.writelines(_lines(answers, truths, ranks))
    return Outcome(
        pl.concat(fold.queries for fold in folds),
        {label: pl.concat(parts, rechunk=True) for label, parts in scores.items()},
        {label: int(tracks[:-1].sum()) / len(labels.numbers) for label, tracks in listed.items()},
    )


def _lines(answers: Answers, truths: list[str], ranks: dict[str, list[int]]) -> Iterator[bytes]:
    facts = answers.queries.select("user", "at", "heard", "repeating").iter_rows()
    for query, (user, at, heard, repeating) in enumerate(facts):
        line = {
            "user": answers.fold.corpus.users[user],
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
