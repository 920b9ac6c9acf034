from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument

from streamer.cli import options
from streamer.cli.output import plain, say_if_sharded


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="A file from `segue backup`.")],
    data: options.Data = None,
    config: options.Config = None,
) -> None:
    """Make a new data folder from a backup."""
    from state.past.shards import sharding_of
    from state.store.backup import restore_backup
    from state.store.store import Store
    from streamer.settings import load_settings

    folder = load_settings(config, data=data).data
    manifest = restore_backup(file, folder)
    print(plain(f"Restored {file} to {folder}."))
    with closing(Store(folder, None, read_only=True)) as store:
        is_sharded = sharding_of(store.past) is not None
    say_if_sharded("what is restored", is_sharded)
    if manifest.fed_by == "kafka":
        flags = "--broker" + " and --sharded" * is_sharded
        print(f"Serve it with {flags}: the worker goes on from the backup's place in the log.")
