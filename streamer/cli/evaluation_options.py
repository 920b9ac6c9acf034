"""What `replay` and `train` share: their options, reading the history, and printing."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from streamer.cli import options
from streamer.cli.output import plain, print_table, progress_bar, say
from topics.errors import SegueError
from topics.messages import Playlist

if TYPE_CHECKING:
    from replay.evaluation.summary import Summary
    from replay.progress import Progress
    from replay.reading import History

Protocol = Annotated[
    Literal["stream", "sliding-window", "cross-validation"] | None,
    Option("--protocol", help="By default stream for plays, and cross-validation for playlists."),
]
Queries = Annotated[
    int | None, Option("--queries", metavar="N", min=1, help="Ask a seeded sample of the queries.")
]
Tags = Annotated[
    list[Path] | None, Option("--tags", metavar="FILE", help="Tags of tracks or artists.")
]
Until = Annotated[
    str | None,
    Option("--until", metavar="DATE", help="Use only plays before this ISO 8601 date, in UTC."),
]
RandomSeed = Annotated[
    int, Option("--random-seed", metavar="N", min=0, help="The seed of samples and folds.")
]


def read(
    files: list[Path],
    tags: list[Path] | None,
    until: str | None,
    user: str | None,
    timezone: str | None,
    columns: list[str] | None,
    day_first: bool | None,
) -> "History":
    """Read a history, and say what was left out of it."""
    from replay.reading import ReadOptions, read_history

    end = None if until is None else _seconds(until)
    how = ReadOptions(user, timezone, options.pairs_of(columns, "--columns"), day_first=day_first)
    with progress_bar("Reading") as progress:
        history = read_history([*files, *(tags or ())], how, time.time(), progress)
    for reason, rows in history.left_out.items():
        say(f"Left out, {reason}: {rows}")
    for note in history.notes:
        say(f"Note: {note}")
    if end is not None and len(history.plays):
        history.plays = history.plays.take(history.plays.rows["played_at"] < end)
        if not len(history.plays):
            raise SegueError(f"no play is earlier than --until {until}")
    return history


def _seconds(date: str) -> float:
    try:
        moment = datetime.fromisoformat(date)
    except ValueError:
        raise SegueError(f"--until takes a date such as 2009-04-01, not {date!r}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def usual_protocol(history: "History") -> str:
    has_playlists = any(isinstance(fact, Playlist) for fact in history.facts)
    return "cross-validation" if has_playlists and not len(history.plays) else "stream"


def check_outputs(inputs: list[Path], *outputs: Path | None) -> None:
    """Refuse at once what could not be written after a long run, or would overwrite an input."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise SegueError(f"cannot write {path}: this command also uses it for something else")
        if path.is_dir() or not path.parent.is_dir():
            raise SegueError(f"cannot write {path}: it must be a file in a folder that exists")
        taken.add(path.resolve())


@contextmanager
def stages() -> Iterator["Progress"]:
    """One progress bar at a time, for the stage that last told of itself."""
    with ExitStack() as stack:
        bars: dict[str, Callable[[int, int], None]] = {}

        def progress(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                stack.close()
                bars.clear()
                bars[stage] = stack.enter_context(progress_bar(stage))
            bars[stage](done, total)

        yield progress


def print_summary(summary: "Summary", most_tables: int | None = None) -> None:
    from replay.evaluation.result_tables import footnotes, heading, tables

    print(heading(summary))
    for table in list(tables(summary))[:most_tables]:
        print(f"\n{plain(table.title)}")
        print_table(table.headings, table.rows)
    print("", *map(plain, footnotes(summary)), sep="\n")
