import os
import shlex
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace
from typer import Option

from streamer.cli import evaluation_options, options
from streamer.cli.evaluation_files import check_outputs, load_history
from streamer.cli.evaluation_output import print_summary, stage_bars
from streamer.cli.output import plain, print_json, print_table, say
from topics.errors import SegueError

if TYPE_CHECKING:
    from replay.evaluation.protocols import Plan
    from replay.reading import History
    from scoring.settings import EngineSettings

TUNING_QUERIES, TUNING_CUTOFF = 3000, 20


def train(
    files: options.Files,
    model: Annotated[
        Literal["hybrid", "paper"], Option("--model", help="The model to fit.")
    ] = "hybrid",
    out: Annotated[
        Path,
        Option("--out", metavar="OUT.toml", help="The settings to write; weights go beside it."),
    ] = Path("trained.toml"),
    replace_weights: Annotated[
        bool, Option("--replace", help="Write the new weights even if the old ones are better.")
    ] = False,
    protocol: evaluation_options.Protocol = None,
    queries: evaluation_options.Queries = None,
    cutoff: Annotated[
        int | None,
        Option("--cutoff", metavar="N", min=1, max=100, help="Tune for HR@N; 20 by default."),
    ] = None,
    random_seed: evaluation_options.RandomSeed = 0,
    tags: evaluation_options.Tags = None,
    until: evaluation_options.Until = None,
    config: options.Config = None,
    json: options.Json = False,
    user: options.Owner = None,
    timezone: options.Timezone = None,
    columns: options.Columns = None,
    day_first: options.DayFirst = None,
) -> None:
    """Fit a model to a history, and write settings for --config."""
    from replay.evaluation.protocols import Plan, usual_protocol
    from replay.settings_file import write_settings
    from streamer.settings import CONFIG_VARIABLE, load_settings

    if model == "hybrid" and (protocol or queries or cutoff):
        raise SegueError("--protocol, --queries and --cutoff are for --model paper")
    config = config or (Path(named) if (named := os.environ.get(CONFIG_VARIABLE)) else None)
    settings = load_settings(config).engine
    # The file's own values, without the environment's secrets.
    given = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    weights = out.parent / f"{out.stem}-ranker.json" if model == "hybrid" else None
    check_outputs([*files, *(tags or ()), *filter(None, [config])], out, weights)
    history = load_history(files, tags, until, user, timezone, columns, day_first)
    if weights:
        settings = _fit_hybrid(history, settings, weights, random_seed, replace_weights, json)
    else:
        chosen = protocol or usual_protocol(history)
        plan = Plan(protocol=chosen, queries=queries or TUNING_QUERIES, random_seed=random_seed)
        settings = _tune_paper(history, settings, plan, cutoff or TUNING_CUTOFF, json)
    write_settings(out, given, settings)
    say(f"Wrote {out}. To use it: segue serve --config {shlex.quote(str(out))}")


def _tune_paper(
    history: History, settings: EngineSettings, plan: Plan, cutoff: int, json: bool
) -> EngineSettings:
    from replay.evaluation.tuning import tune

    with stage_bars() as progress:
        tuning = tune(plan.corpus(history, settings, progress), plan, settings, cutoff, progress)
    if json:
        print_json(tuning)
        return tuning.settings
    print(
        f"HR@{cutoff} on {tuning.validation_queries:,} validation queries:",
        " → ".join(f"{value:.3f}" for value in tuning.validation),
    )
    if tuning.changes:
        print_table(["Setting", "New value"], tuning.changes.items())
    print("\nOn the test period, which the search did not see:")
    print_summary(tuning.test, most_tables=3)
    return tuning.settings


def _fit_hybrid(
    history: History,
    settings: EngineSettings,
    weights: Path,
    random_seed: int,
    replace_weights: bool,
    json: bool,
) -> EngineSettings:
    from replay.ranker.training import train_ranker

    with stage_bars() as progress:
        result = train_ranker(
            history, settings, weights, random_seed, progress, not replace_weights
        )
    if json:
        print_json(result)
    else:
        print(f"On {result.queries:,} queries of a later period:")
        rows = {"before": result.before, "after": result.after}.items()
        print_table(
            ["Weights", *map(str.upper, result.before)],
            ([when, *(f"{value:.3f}" for value in figures.values())] for when, figures in rows),
        )
        print(
            plain(
                "The old weights are better, and stay."
                if result.kept_old
                else f"Weights: {weights}"
            )
        )
    return settings if result.kept_old else replace(settings, ranker=str(weights.resolve()))
