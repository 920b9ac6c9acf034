"""A whole evaluation, as `segue replay` and `replay.evaluate` both run it."""

import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl
from msgspec import Struct
from msgspec.structs import asdict

from replay.evaluation.contenders import Contender
from replay.evaluation.protocols import PROTOCOLS, Plan, usual_protocol
from replay.evaluation.query_loop import Asker
from replay.evaluation.result_tables import verdict
from replay.evaluation.scores import Outcome, score_lists
from replay.evaluation.summary import Summary, summarise
from replay.reading import History, LeftOut, ReadOptions, listed, read_history
from scoring.lineup import own_models
from scoring.own import OwnModel
from scoring.settings import EngineSettings, engine_settings
from topics.errors import InvalidRequest
from topics.requests import Mode

USUAL_MODELS, USUAL_BASELINE = ("hybrid", "knn"), "knn"
ProtocolName = Literal["stream", "sliding-window", "cross-validation"]
StrPath = str | PathLike[str]


class Results(Struct):
    """The frames are polars's."""

    summary: Summary
    # The rows of the input that could not be used, by the reason.
    left_out: dict[str, LeftOut]
    _outcome: Outcome
    _users: list[Any]
    _track_ids: list[str]
    _settings: EngineSettings

    def __repr__(self) -> str:
        return verdict(self.summary)

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """By model and then by figure, such as "hr@20"."""
        return self.summary.models

    @property
    def table(self) -> pl.DataFrame:
        """The same, with a row for each model."""
        return pl.DataFrame([{"model": label, **row} for label, row in self.metrics.items()])

    @property
    def comparisons(self) -> pl.DataFrame:
        """A row for each figure of each model, against the baseline's."""
        return pl.DataFrame(
            [
                {"model": label, "figure": name, **asdict(comparison)}
                for label, figures in self.summary.comparisons.items()
                for name, comparison in figures.items()
            ],
            infer_schema_length=None,
        )

    @property
    def queries(self) -> pl.DataFrame:
        """A row for each model and query. `rank` is the answer's, or null for a miss."""
        asked = self._outcome.queries
        shared = asked.select(
            pl.int_range(pl.len()).alias("query"),
            pl.Series("user", self._users, pl.String)[asked["user"]],
            pl.Series("answer", self._track_ids)[asked["track"]],
            "at",
            "heard",
            "repeating",
        )
        return pl.concat(
            shared.hstack(scores).with_columns(pl.col("rank").replace(0, None), model=pl.lit(label))
            for label, scores in self._outcome.scores.items()
        )

    def write_report(self, path: StrPath, command: str | None = None) -> None:
        """Write the page that `--report` does. It shows `command` as the way to run it again."""
        from replay.evaluation.report import page

        text = page(self._outcome, self.summary, command, self._settings)
        # A file's name need not be valid text.
        Path(path).write_text(text, "utf-8", errors="replace")


def contenders_of(
    labels: Iterable[str], baseline: str | None, own: Iterable[str]
) -> tuple[list[Contender], str]:
    """And the baseline's label."""
    labels, own = list(labels) or list(USUAL_MODELS), list(own)
    baseline = baseline or (USUAL_BASELINE if USUAL_BASELINE in labels else labels[0])
    return [Contender.named(it, own) for it in dict.fromkeys([*labels, baseline])], baseline


def run(history: History, asker: Asker, baseline: str, lists: Path | None = None) -> Results:
    plan, chosen = asker.plan, {it.model for it in asker.contenders}
    if asker.open_target is None:
        own = own_models(asker.settings, chosen) | asker.own
        asker.own = {name: model for name, model in own.items() if name in chosen}
    corpus = plan.corpus(history, asker.settings, asker.progress)
    folds = plan.folds(corpus)
    with lists.open("wb") if lists else nullcontext() as lines:
        outcome = score_lists(asker, folds, lines)
    summary = summarise(outcome, corpus, asker, baseline)
    names = corpus.users, corpus.labels.track_ids
    return Results(summary, history.left_out, outcome, *names, asker.settings)


def evaluate(
    data: Any,
    models: Iterable[str | OwnModel] = USUAL_MODELS,
    *,
    queries: int | None = None,
    protocol: ProtocolName | None = None,
    mode: Mode = "next",
    baseline: str | None = None,
    random_seed: int = 0,
    settings: EngineSettings | Mapping[str, Any] | None = None,
    lists: StrPath | None = None,
    **reading: Any,
) -> Results:
    """Score models on a history, as `segue replay` does.

    Args:
        data: A pandas or polars frame or a path, or several: plays or playlists, and any tags.
        models: Each is a name as `--model` takes it, or an object with `score` and perhaps
            `learn`. An object goes by its `name`, or else by its class's.
        queries: The size of a seeded sample. By default, every query is asked.
        protocol: By default "stream" for plays, and "cross-validation" for playlists.
        mode: That of each request.
        baseline: The model that others are tested against. By default "knn", or else the first.
        random_seed: The seed of samples and folds.
        settings: EngineSettings, or a dict like the TOML file's [engine] table.
        lists: A file for every query's lists, as JSON Lines.
        **reading: `user`, `timezone`, `columns` and `day_first`, as for `import_files`.
    """
    if protocol not in (None, *PROTOCOLS) or mode not in get_args(Mode):
        raise InvalidRequest(f"protocol is one of {[*PROTOCOLS]}, and mode of {[*get_args(Mode)]}")
    if queries is not None and queries < 1:
        raise InvalidRequest("queries must be 1 or more")
    engine, labels, own = engine_settings(settings or {}), [], dict[str, Any]()
    for model in [models] if isinstance(models, str) else models:
        if not isinstance(model, str):
            if not callable(getattr(model, "score", None)):
                raise InvalidRequest(f"{model!r} is neither a model's name nor has a `score`")
            made = model() if isinstance(model, type) else model
            if (model := getattr(made, "name", type(made).__name__)) in own:
                raise InvalidRequest(f"two models are called {model}: give each a `name`")
            own[model] = made
        labels.append(model)
    contenders, baseline = contenders_of(labels, baseline, [*engine.models, *own])
    history = read_history(listed(data), ReadOptions(**reading), time.time())
    chosen = protocol or usual_protocol(history)
    plan = Plan(protocol=chosen, mode=mode, queries=queries, random_seed=random_seed)
    asker = Asker(plan, contenders, engine, own=own)
    return run(history, asker, baseline, None if lists is None else Path(lists))
