"""Results go to stdout; progress and remarks go to stderr. Users' text stays text in both."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

# Controls, line separators, the marks that reorder text, and a file name's stray bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")


def plain(text: object) -> str:
    r"""One line that cannot steer a terminal.

    >>> plain("red\x1b[31m\nwine")
    'red [31m wine'
    """
    return _UNPRINTABLE.sub(" ", str(text))


def say(text: object) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def say_if_sharded(what: str, is_sharded: bool) -> None:
    if is_sharded:
        say(f"This is a sharded worker's: {what} covers only the listeners of its own shards.")


def print_json(value: object) -> None:
    from topics.requests import to_json

    sys.stdout.buffer.write(to_json(value) + b"\n")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*(Text(plain("" if cell is None else cell)) for cell in row))
    # A pipe has no width, and a row that stays on one line can be searched.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of (done, total). The bar shows only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
