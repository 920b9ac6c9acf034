import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamer.cli import options
from streamer.cli.evaluation_files import load_history
from streamer.cli.output import plain, print_json, print_table, say
from streamer.cli.targets import open_queryable
from topics.errors import SegueError

if TYPE_CHECKING:
    import polars as pl

    from replay.evaluation.experiment import Experiment, Measure
    from streamer.settings import Settings

_HEADINGS = {
    "listens": "Listens a listener",
    "skips": "Skips a listener",
    "lists_used": "Lists used",
}
# For clocks that differ.
_MARGIN_SECONDS = 600


def experiment(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE...]", help="The plays, if not the folder's or the broker's."),
    ] = None,
    served: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A log of served lists; repeat it for more.")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="VARIANT", help="To test against; control, else the first.")
    ] = None,
    data: options.Data = None,
    broker: options.Broker = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Report what listeners did with each variant's lists."""
    from replay.evaluation.experiment import judge
    from streamer.served_file import FILE_NAME
    from streamer.settings import load_settings

    settings = load_settings(config, data=data, broker=broker)
    on_kafka, topics = bool(settings.broker) and data is None, settings.kafka
    with TemporaryDirectory(prefix="segue-experiment-") as scratch:
        if not served and on_kafka and topics.served_topic:
            served = [_copy(settings, topics.served_topic, Path(scratch, "served"))]
        lists = _read_lists(served or [settings.data / FILE_NAME])
        plays = Path(scratch, "plays.jsonl")
        if not files and on_kafka:
            first = min(time.time(), lists["at"].to_numpy().min(initial=2**32))
            _copy(settings, topics.plays_topic, plays, max(0, first - _MARGIN_SECONDS))
        elif not files:
            with (
                open_queryable("read", config, data, None, None) as target,
                plays.open("wb") as out,
            ):
                out.writelines(target.export())
        if not files and not plays.stat().st_size:
            raise SegueError("nothing has been played since the first list was served")
        history = load_history(files or [plays], None, None, None, None, None, None)
    result = judge(lists, history, baseline)
    return print_json(result) if json else _show(result)


def _copy(settings: Settings, topic: str, path: Path, since: float = 0) -> Path:
    import uvloop

    from streamer.kafka.copying import copy_topic
    from topics.cluster import Cluster

    with path.open("wb") as file:
        uvloop.run(copy_topic(Cluster(str(settings.broker), settings.kafka), topic, file, since))
    return path


def _read_lists(paths: list[Path]) -> pl.DataFrame:
    from replay.evaluation.experiment import read_served

    for path in paths:
        if not path.is_file():
            raise SegueError(
                f"there is no log of served lists at {path}: set log_served or"
                " kafka.served_topic, or name one with --served"
            )
    lists, unread = read_served(paths)
    if unread:
        say(f"Left out, as no served list: {unread:,} lines")
    return lists


def _cell(measure: Measure) -> str:
    spread = " ({:.3f} to {:.3f})".format(*measure.interval) if measure.interval else ""
    return f"{measure.mean:.3f}{spread}"


def _show(result: Experiment) -> None:
    from replay.evaluation.comparing import LEAST_LISTENERS
    from replay.evaluation.result_tables import HIGHER, LOWER, gain_text

    variants = result.variants.items()
    print_table(
        ["Variant", "Listeners", "Lists", *_HEADINGS.values()],
        (
            [name, f"{it.listeners:,}", f"{it.lists:,}", *map(_cell, it.measures.values())]
            for name, it in variants
        ),
    )
    if len(variants) > 1:
        print(f"\nGain over {plain(result.baseline)}")
        print_table(
            ["Variant", *_HEADINGS.values()],
            (
                [name, *(gain_text(m.comparison) for m in it.measures.values() if m.comparison)]
                for name, it in variants
                if name != result.baseline
            ),
        )
    matched = "their list_id" if result.by_list_id else "track and time, as none names a list"
    print(f"\nPlays are matched to lists by {matched}. A used list is one with a listen.")
    print(
        f"Intervals are at 95%, over listeners, and need {LEAST_LISTENERS} of them."
        f" {HIGHER} {LOWER} Higher or lower, with p < 0.05."
    )
