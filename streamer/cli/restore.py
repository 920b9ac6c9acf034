from pathlib import Path
from typing import Annotated

from typer import Argument

from streamer.cli import options
from streamer.cli.output import plain


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="A file from `segue backup`.")],
    data: options.Data = None,
    config: options.Config = None,
) -> None:
    """Make a new data folder from a backup."""
    from state.store.backup import restore_backup
    from streamer.settings import load_settings

    folder = load_settings(config, data=data).data
    manifest = restore_backup(file, folder)
    print(plain(f"Restored {file} to {folder}."))
    if manifest.fed_by == "kafka":
        print("Serve it with --broker: the worker goes on from the backup's place in the log.")
