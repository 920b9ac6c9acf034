"""What `replay` and `train` show: their progress, and a summary."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from streamer.cli.output import plain, print_table, progress_bar

if TYPE_CHECKING:
    from replay.evaluation.summary import Summary
    from replay.progress import Progress


@contextmanager
def stage_bars() -> Iterator[Progress]:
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


def print_summary(summary: Summary, most_tables: int | None = None) -> None:
    from replay.evaluation.result_tables import footnotes, heading, tables, verdict, warnings

    print(*map(plain, [verdict(summary), *warnings(summary), heading(summary)]), sep="\n")
    for table in list(tables(summary))[:most_tables]:
        print(f"\n{plain(table.title)}")
        print_table(table.headings, table.rows)
    print("", *map(plain, footnotes(summary)), sep="\n")
