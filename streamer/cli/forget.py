import sys
import time
from typing import Annotated

from typer import Argument, Option, confirm

from streamer.cli import options
from streamer.cli.output import plain
from streamer.cli.targets import open_target
from topics.errors import SegueError


def forget(
    user: Annotated[str, Argument(metavar="USER")],
    data: options.Data = None,
    broker: options.Broker = None,
    url: options.Url = None,
    token: options.Token = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first on a terminal.")] = False,
    config: options.Config = None,
) -> None:
    """Erase a listener and all their history."""
    from state.facts.batch import batch_of
    from streamer.settings import load_settings
    from streamer.tokens import TokenFile
    from topics.validation import check_message

    message = check_message({"type": "forget", "user": user}, time.time())
    if not yes and sys.stdin.isatty():
        confirm(f"Erase {plain(user)}? This cannot be undone.", abort=True, err=True)
    tokens = TokenFile.of(load_settings(config, data=data))
    is_local = url is None and broker is None
    revoked = [it for it in tokens.grants().values() if it.user == user] if is_local else []
    with open_target("write", config, data, url, token, broker) as target:
        applied = target.send(batch_of([message]))
    if revoked:
        tokens.remove(revoked)
    if applied is None:
        print(plain(f"Sent to Kafka: each worker erases {user} when it reads that."))
    elif applied.facts:
        print(plain(f"Erased {user}."))
    elif not revoked:
        raise SegueError(f"there is no listener named {user}, so nothing was erased")
    if revoked:
        print(f"Tokens revoked: {len(revoked)}")
