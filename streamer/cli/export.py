from pathlib import Path
from typing import Annotated

from typer import Argument

from streamer.cli import options
from streamer.cli.output import plain
from streamer.cli.targets import open_queryable


def export(
    file: Annotated[Path, Argument(metavar="FILE", help="JSON Lines; gzipped if it ends in .gz.")],
    data: options.Data = None,
    url: options.Url = None,
    token: options.Token = None,
    force: options.Force = False,
    config: options.Config = None,
) -> None:
    """Write all facts to a file that `import` reads back."""
    from replay.writing import write_export

    options.refuse_overwrite(file, force)
    with open_queryable("read", config, data, url, token) as queryable:
        count = write_export(file, queryable.export(), replace=force)
    print(plain(f"Wrote {count:,} messages to {file}."))
