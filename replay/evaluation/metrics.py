"""From lists of tracks to one row of figures for each query."""

from itertools import chain, repeat

import numpy as np
import polars as pl

from replay.evaluation.folds import Fold
from replay.evaluation.labels import LabelSets
from state.kernel import kernel, routine
from state.tables import NONE

# Diversity, coherence, coverage and repetition look at the head of a list, which is what is seen.
HEAD = 20
# Coherence looks this far back, so that a query's cost does not grow with its session.
OPENING = 100
MISS = 0


@routine
def _labels_of(sets: LabelSets, track: int) -> np.ndarray:
    own = sets.of_track[track]
    return sets.labels[:0] if own == NONE else sets.labels[sets.starts[own] : sets.starts[own + 1]]


@kernel
def diversities(heads: np.ndarray, sets: LabelSets) -> np.ndarray:
    """1 − the mean cosine of the pairs of labelled tracks in each list; NaN without a pair.

    For n unit vectors, the cosines of the ordered pairs sum to |their sum|² − n.
    """
    result = np.full(len(heads), np.nan, np.float32)
    total: np.ndarray = np.zeros(sets.distinct)
    for query, head in enumerate(heads):
        labelled, squared_length = 0, 0.0
        for track in head:
            labels = _labels_of(sets, track)
            labelled += len(labels) > 0
            weight = 1 / np.sqrt(len(labels))
            for label in labels:
                total[label] += weight
        for track in head:
            for label in _labels_of(sets, track):
                squared_length += total[label] ** 2
                total[label] = 0
        if labelled > 1:
            result[query] = 1 - (squared_length - labelled) / (labelled * (labelled - 1))
    return result


@kernel
def coherences(
    heads: np.ndarray, sets: LabelSets, played: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The mean share of a listed track's labels that are in its opening, played[start:end]."""
    result = np.full(len(heads), np.nan, np.float32)
    last_seen_by = np.full(sets.distinct, -1, np.int32)
    for query, head in enumerate(heads):
        for track in played[starts[query] : ends[query]]:
            for label in _labels_of(sets, track):
                last_seen_by[label] = query
        labelled, shares = 0, 0.0
        for track in head:
            labels, shared = _labels_of(sets, track), 0
            for label in labels:
                shared += last_seen_by[label] == query
            if len(labels):
                labelled += 1
                shares += shared / len(labels)
        if labelled:
            result[query] = shares / labelled
    return result


def ranks_of(answers: list[str], lists: list[list[str]]) -> list[int]:
    """Each answer's place in its list, from 1, or MISS."""
    return [
        tracks.index(answer) + 1 if answer in tracks else MISS
        for answer, tracks in zip(answers, lists, strict=True)
    ]


def heads_of(lists: list[list[str]], numbers: dict[str, int]) -> np.ndarray:
    """The number of each track in the head of each list, filled up with NONE."""
    heads = np.full((len(lists), HEAD), NONE, np.int32)
    filled = np.arange(HEAD) < np.array(list(map(len, lists)))[:, None]
    ids = chain.from_iterable(tracks[:HEAD] for tracks in lists)
    heads[filled] = list(map(numbers.get, ids, repeat(NONE)))
    return heads


def qualities(fold: Fold, queries: pl.DataFrame, heads: np.ndarray) -> dict[str, np.ndarray]:
    """What each list is like, whatever its answer. NaN stands for nothing to measure."""
    labels, played = fold.corpus.labels, fold.corpus.session_tracks
    ends = queries["row"].cast(pl.Int64).to_numpy()
    starts = np.maximum(queries["start"].to_numpy(), ends - OPENING)
    figures = {}
    for name, sets in ("artist", labels.artists), ("tag", labels.tags):
        figures[f"{name}_diversity"] = diversities(heads, sets)
        figures[f"{name}_coherence"] = coherences(heads, sets, played, starts, ends)
    with np.errstate(invalid="ignore"):
        repeats = fold.had_heard(queries, heads).sum(axis=1) / (heads != NONE).sum(axis=1)
    return figures | {"repetition_rate": repeats.astype(np.float32)}
