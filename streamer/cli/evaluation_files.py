"""The files of `replay` and `train`: reading the history, and checking what they will write."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.cli import options
from streamer.cli.output import progress_bar, say
from topics.errors import SegueError

if TYPE_CHECKING:
    from replay.reading import History


def load_history(
    files: list[Path],
    tags: list[Path] | None,
    until: str | None,
    user: str | None,
    timezone: str | None,
    columns: list[str] | None,
    day_first: bool | None,
) -> History:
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


def check_outputs(inputs: list[Path], *outputs: Path | None) -> None:
    """Refuse at once what could not be written after a long run, or would overwrite an input."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise SegueError(f"cannot write {path}: this command also uses it for something else")
        if path.is_dir() or not path.parent.is_dir():
            raise SegueError(f"cannot write {path}: it must be a file in a folder that exists")
        taken.add(path.resolve())
