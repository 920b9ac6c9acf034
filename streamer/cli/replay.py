import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace
from typer import Option

from streamer.cli import evaluation_options, options
from streamer.cli.evaluation_files import check_outputs, load_history
from streamer.cli.evaluation_output import print_summary, stage_bars
from streamer.cli.output import print_json, progress_bar, say
from streamer.cli.targets import open_target
from topics.errors import SegueError

if TYPE_CHECKING:
    from replay.evaluation.query_loop import OpenTarget
    from replay.reading import History
    from streamer.cli.targets.interface import Target
    from streamer.settings import Settings


def replay(
    files: options.Files,
    models: Annotated[
        list[str] | None,
        Option(
            "--model", metavar="M", help="A model; repeat it for more. hybrid and knn by default."
        ),
    ] = None,
    protocol: evaluation_options.Protocol = None,
    mode: Annotated[
        Literal["next", "radio", "discover"], Option("--mode", help="The mode of each request.")
    ] = "next",
    queries: evaluation_options.Queries = None,
    baseline: Annotated[
        str | None,
        Option("--baseline", metavar="M", help="The model to test against; knn, else the first."),
    ] = None,
    random_seed: evaluation_options.RandomSeed = 0,
    tags: evaluation_options.Tags = None,
    until: evaluation_options.Until = None,
    config: options.Config = None,
    lists: Annotated[
        Path | None, Option("--lists", metavar="OUT.jsonl", help="Write every query's lists.")
    ] = None,
    report: Annotated[
        Path | None, Option("--report", metavar="OUT.html", help="Write a page with plots.")
    ] = None,
    json: options.Json = False,
    broker: options.Broker = None,
    speed: Annotated[
        float | None,
        Option("--speed", metavar="N", help="Feed --url or --broker at N times real time instead."),
    ] = None,
    url: options.Url = None,
    token: options.Token = None,
    user: options.Owner = None,
    timezone: options.Timezone = None,
    columns: options.Columns = None,
    day_first: options.DayFirst = None,
) -> None:
    """Score models on a history, or feed it to a running service."""
    reading = (files, tags, until, user, timezone, columns, day_first)
    if speed is not None:
        if not speed > 0 or not (url or broker):
            raise SegueError("--speed takes a number above 0, and --url or --broker")
        if models or protocol or queries or baseline or lists or report or mode != "next":
            raise SegueError("--speed only feeds a service: score models in a run without it")
        with open_target("write", config, None, url, token, broker) as target:
            sent = _feed(load_history(*reading), target, speed)
        return print_json({"plays": sent}) if json else print(f"Plays sent: {sent:,}")
    if url:
        raise SegueError("--url needs --speed: scoring never touches a running service")

    from replay.evaluation.protocols import Plan, usual_protocol
    from replay.evaluation.query_loop import Asker
    from replay.evaluation.run import contenders_of, run
    from streamer.settings import load_settings

    settings = load_settings(config, broker=broker)
    contenders, baseline = contenders_of(models or (), baseline, settings.engine.models)
    check_outputs([*files, *(tags or ()), *filter(None, [config])], lists, report)
    history = load_history(*reading)
    chosen = protocol or usual_protocol(history)
    plan = Plan(protocol=chosen, mode=mode, queries=queries, random_seed=random_seed)
    opener = _through_kafka(settings) if broker else None
    with stage_bars() as progress:
        asker = Asker(plan, contenders, settings.engine, opener, progress)
        results = run(history, asker, baseline, lists)
    if json:
        print_json(results.summary)
    else:
        print_summary(results.summary)
    if report:
        words = [word for word in sys.argv[1:] if not token or token not in word]
        results.write_report(report, shlex.join(["segue", *words]))
        say(f"Wrote {report}")


def _through_kafka(settings: Settings) -> OpenTarget:
    from streamer.kafka.scratch import scratch_worker

    return lambda engine: scratch_worker(replace(settings, engine=engine))


def _feed(history: History, target: Target, speed: float) -> int:
    from replay.pacing import paced

    facts = replace(history, plays=history.plays.take(slice(0)))
    for batch in facts.batches(target.batch_size):
        target.send(batch)
    sent = 0
    with progress_bar("Feeding") as progress:
        for plays in paced(history.plays, speed):
            target.send([plays])
            progress(sent := sent + len(plays), len(history.plays))
    return sent
