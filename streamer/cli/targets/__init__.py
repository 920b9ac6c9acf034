"""Where a command acts: in a data folder, through a worker's URL, or through Kafka."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from topics.errors import SegueError

if TYPE_CHECKING:
    from streamer.cli.targets.interface import QueryableTarget, Target

# Only "create" makes a store where there is none.
Access = Literal["read", "write", "create"]


def open_target(
    access: Access,
    config: Path | None,
    data: Path | None,
    url: str | None,
    token: str | None,
    broker: str | None,
) -> closing[Target]:
    """The target that a flag names, or else the settings' broker, or else their folder."""
    from streamer.settings import load_settings

    _at_most_one(data=data, url=url, broker=broker)
    settings = load_settings(config, broker=broker)
    if data is None and url is None and settings.broker:
        from streamer.cli.targets.broker import Broker

        return closing(Broker(settings.broker, settings.kafka))
    return open_queryable(access, config, data, url, token)  # type: ignore[return-value]


def open_queryable(
    access: Access, config: Path | None, data: Path | None, url: str | None, token: str | None
) -> closing[QueryableTarget]:
    """A target that holds the state. A folder that is being served is reached by its worker."""
    from streamer.cli.targets.worker import Worker
    from streamer.settings import load_settings

    _at_most_one(data=data, url=url)
    if url is not None:
        return closing(Worker(url, token))
    settings = load_settings(config, data=data)
    if worker := Worker.serving(settings.data):
        return closing(worker)
    from streamer.cli.targets.folder import Folder

    return closing(Folder(settings, access))


def _at_most_one(**flags: object) -> None:
    given = [f"--{name}" for name, value in flags.items() if value is not None]
    if len(given) > 1:
        raise SegueError(f"give only one of {' and '.join(given)}")
