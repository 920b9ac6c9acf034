from pathlib import Path
from typing import Annotated

from typer import Argument

from streamer.cli import options
from streamer.cli.output import plain, say_if_sharded
from streamer.cli.targets import open_queryable


def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="A new file.")],
    data: options.Data = None,
    config: options.Config = None,
) -> None:
    """Write a folder's state to a file, even while it is served."""
    with open_queryable("read", config, data, None, None) as queryable:
        queryable.backup(file)
        say_if_sharded("the backup", queryable.stats(False).held_shards is not None)
    print(plain(f"Wrote the backup to {file}."))
