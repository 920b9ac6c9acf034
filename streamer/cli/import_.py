import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamer.cli import options
from streamer.cli.output import plain, print_json, progress_bar
from streamer.cli.targets import open_target

if TYPE_CHECKING:
    from streamer.importing import ImportSummary


def import_(
    files: options.Files,
    data: options.Data = None,
    broker: options.Broker = None,
    url: options.Url = None,
    token: options.Token = None,
    user: options.Owner = None,
    timezone: options.Timezone = None,
    columns: options.Columns = None,
    day_first: options.DayFirst = None,
    library: Annotated[
        bool, Option("--library", help="They list your tracks, or are folders of them.")
    ] = False,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Import histories, playlists, tags or a library."""
    from replay.reading import ReadOptions, stream_history
    from streamer.cli.targets.interface import QueryableTarget
    from streamer.importing import import_history

    how = ReadOptions(user, timezone, options.pairs_of(columns, "--columns"), library, day_first)
    with ExitStack() as stack:
        with progress_bar("Reading") as progress:
            history = stack.enter_context(stream_history(files, how, time.time(), progress))
        progress = stack.enter_context(progress_bar("Importing"))
        target = stack.enter_context(open_target("create", config, data, url, token, broker))
        known = target if isinstance(target, QueryableTarget) else None
        summary = import_history(history, target.send, target.batch_size, progress, known)
    if json:
        print_json(summary)
    else:
        print(*map(plain, _lines(summary)), sep="\n")


def _lines(summary: ImportSummary) -> list[str]:
    if summary.plays is None:
        lines = [f"Plays sent to Kafka: {summary.read:,} (workers count each play once)"]
    else:
        lines = [f"Plays added: {summary.plays:,}", f"Duplicates: {summary.duplicates:,}"]
    if summary.untimed:
        lines.append(f"Added plays stamped in bulk, which are in no session: {summary.untimed:,}")
    if summary.facts:
        lines.append(f"Playlists, tracks, tags and other facts: {summary.facts:,}")
    if summary.gone:
        lines.append(f"Tracks dropped, as their files are gone: {summary.gone:,}")
    lines.append(f"Rows left out: {sum(rows.count for rows in summary.left_out.values()):,}")
    lines += [f"  {reason}: {rows}" for reason, rows in summary.left_out.items()]
    return lines + [f"Note: {note}" for note in summary.notes]
