"""`segue token`"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamer.cli.options import Config, Data
from streamer.cli.output import print_table, say
from topics.errors import SegueError


def token(
    user: Annotated[
        str | None, Argument(metavar="[USER]", help="The listener to make a token for.")
    ] = None,
    operator: Annotated[bool, Option("--operator", help="Make an operator's token.")] = False,
    metrics: Annotated[
        bool, Option("--metrics", help="Make a token that can only read /metrics.")
    ] = False,
    list_: Annotated[bool, Option("--list", help="List the tokens' ids and holders.")] = False,
    revoke: Annotated[
        str | None,
        Option(metavar="ID|TOKEN|USER", help="Revoke one token, or all those of a listener."),
    ] = None,
    data: Data = None,
    tokens: Annotated[
        Path | None, Option(metavar="FILE", help="The token file, if not the data folder's.")
    ] = None,
    config: Config = None,
) -> None:
    """Make, list or revoke tokens for HTTP. Running workers notice at once."""
    from streamer.settings import load_settings
    from streamer.tokens import TokenFile

    if [user is not None, operator, metrics, list_, revoke is not None].count(True) != 1:
        raise SegueError("give one of USER, --operator, --metrics, --list and --revoke")
    file = TokenFile.of(load_settings(config, data=data, tokens=tokens))
    if list_:
        rows = [
            (
                grant.id,
                f"{datetime.fromtimestamp(grant.created, UTC):%Y-%m-%d %H:%M}",
                grant.role,
                grant.user,
            )
            for grant in file.grants().values()
        ]
        print_table(["Id", "Made (UTC)", "Role", "User"], rows)
    elif revoke is not None:
        say(f"Revoked {', '.join(grant.id for grant in file.revoke(revoke))}")
    else:
        print(file.create(user, metrics))
