"""The command line. A command's module imports what is slow to load only when it runs."""

import sys
import traceback
from importlib import import_module

import typer

from streamer.cli.output import say
from streamer.garbage import collect_rarely
from topics.errors import SegueError

# Each is the function of that name in the module of that name.
COMMANDS: list[str] = [
    # One a line, in the order of --help.
    "serve",
    "import_",
    "recommend",
    "mixes",
    "stats",
    "replay",
    "train",
    "reload",
    "experiment",
    "bridge",
    "forget",
    "export",
    "backup",
    "restore",
    "rebuild",
    "token",
]

app = typer.Typer(
    name="segue",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def segue() -> None:
    """A real-time next-track music recommender."""


for name in COMMANDS:
    app.command(name.rstrip("_"))(getattr(import_module(f"{__name__}.{name}"), name))


def main() -> None:
    collect_rarely()
    try:
        app(prog_name="segue")
    except (SegueError, OSError) as error:
        if getattr(error, "code", None) == "model_failed":
            traceback.print_exception(error.__cause__)
        say(f"segue: {error}")
        sys.exit(1)
