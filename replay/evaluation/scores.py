"""Run a plan: ask each fold's queries, and score the lists as they come."""

import os
from collections.abc import Iterator
from copy import copy
from typing import BinaryIO

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from replay.evaluation import metrics
from replay.evaluation.folds import Fold
from replay.evaluation.query_loop import Answers, Asker
from replay.other_process import in_another_process
from replay.progress import silent
from topics.requests import to_json

# Fewer are done before another process has started.
LISTS_FOR_TWO_CORES = 50_000


class Outcome(Struct):
    """A row for each query, in `queries` and in each contender's `scores`."""

    queries: pl.DataFrame
    scores: dict[str, pl.DataFrame]
    # The share of the catalogue that each contender put in the head of some list.
    coverage: dict[str, float]


def score_lists(asker: Asker, folds: list[Fold], lists: BinaryIO | None = None) -> Outcome:
    """Score each contender on each query. `lists` gets a line for each query."""
    count = sum(len(fold.queries) for fold in folds)
    is_plain = not (asker.open_target or asker.own or lists)
    if (
        is_plain
        and count * len(asker.contenders) >= LISTS_FOR_TWO_CORES
        and (os.process_cpu_count() or 1) > 1
    ):
        first, second = _halves(folds, count)
        with in_another_process(_score, replace(asker, progress=silent), second) as result:
            parts = [_score(asker, first), result() or _score(asker, second)]
    else:
        parts = [_score(asker, folds, lists)]
    labels, tracks = [it.label for it in asker.contenders], len(folds[0].corpus.labels.numbers)
    return Outcome(
        pl.concat(fold.queries for fold in folds),
        {
            it: pl.concat((frame for scores, _ in parts for frame in scores[it]), rechunk=True)
            for it in labels
        },
        {
            it: int(np.any([listed[it][:-1] for _, listed in parts], axis=0).sum()) / tracks
            for it in labels
        },
    )


def _halves(folds: list[Fold], count: int) -> tuple[list[Fold], list[Fold]]:
    """Each half learns all that precedes its queries, so the lists are the same."""
    first, second, room = [], [], count // 2
    for fold in folds:
        early, late = copy(fold), copy(fold)
        early.queries, late.queries = fold.queries.head(room), fold.queries.slice(room)
        first += [early] * bool(len(early.queries))
        second += [late] * bool(len(late.queries))
        room -= len(early.queries)
    return first, second


def _score(
    asker: Asker, folds: list[Fold], lists: BinaryIO | None = None
) -> tuple[dict[str, list[pl.DataFrame]], dict[str, np.ndarray]]:
    """By contender: the scores, and which tracks were in the head of some list."""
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
    return scores, listed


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
        yield to_json(line) + b"\n"
