from typing import Annotated

from typer import Option

from streamer.cli import options
from streamer.cli.output import plain, print_json, say_if_sharded
from streamer.cli.targets import open_queryable


def stats(
    data: options.Data = None,
    url: options.Url = None,
    token: options.Token = None,
    digest: Annotated[bool, Option(help="The digest reads the whole state.")] = True,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Count what is stored, and print a digest of it."""
    with open_queryable("read", config, data, url, token) as queryable:
        counts = queryable.stats(digest)
    say_if_sharded("what is counted", counts.held_shards is not None)
    if json:
        print_json(counts)
        return
    for name in counts.__struct_fields__:
        if (value := getattr(counts, name)) is not None:
            print(f"{name:<9} {value:,}" if isinstance(value, int) else f"{name:<9} {plain(value)}")
