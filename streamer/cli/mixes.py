"""`segue mixes`"""

import os
from typing import TYPE_CHECKING, Annotated

from typer import Option, prompt

from streamer.cli import options
from streamer.cli.output import plain, say
from topics.errors import SegueError

if TYPE_CHECKING:
    from streamer.settings import Settings
    from streamer.worker.service import Service


def mixes(
    user: Annotated[
        str | None,
        Option(metavar="NAME", help="Their password is asked for, or is in SEGUE_PASSWORD."),
    ] = None,
    data: options.Data = None,
    url: options.Url = None,
    token: options.Token = None,
    subsonic: options.Subsonic = None,
    config: options.Config = None,
) -> None:
    """Save a listener's mixes as playlists on the Subsonic server."""
    from streamer.cli.targets.worker import Worker
    from streamer.settings import load_settings

    settings, password = load_settings(config, data=data, subsonic=subsonic, port=0), None
    if user is not None and user != settings.subsonic.user:
        password = os.environ.get("SEGUE_PASSWORD") or prompt(
            f"The Subsonic password of {user}", hide_input=True, err=True
        )
    worker = Worker(url, token) if url else Worker.serving(settings.data)
    saved = worker.save_mixes(user, password) if worker else _save_here(settings, user, password)
    for name in saved:
        print(plain(name))
    if not saved:
        say("There are no mixes yet: they take plays of songs that the server has.")


def _save_here(settings: Settings, user: str | None, password: str | None) -> list[str]:
    """With a worker that runs for just that long."""
    from msgspec.structs import replace

    from state.store.folder import require_store
    from streamer.subsonic.link import link_of
    from streamer.worker.run import run_worker

    if settings.broker or not settings.subsonic.url:
        raise SegueError("give --subsonic, or the --url of a worker that has it")
    require_store(settings.data, writing=True)
    saved: list[str] = []

    async def save(service: Service, url: str) -> None:
        service.is_starting, link = False, link_of(service)
        saved.extend(await link.mixes.save_all(await link.log_in(user, password)))
        service.lifetime.ended.set()

    run_worker(replace(settings, host="127.0.0.1", log_level="warning"), save)
    return saved
