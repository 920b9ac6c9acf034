from contextlib import closing

from streamer.cli import options
from topics.errors import SegueError


def reload(
    data: options.Data = None,
    url: options.Url = None,
    token: options.Token = None,
    config: options.Config = None,
) -> None:
    """Have a running worker read its models' settings and weights again."""
    from streamer.cli.targets.worker import Worker
    from streamer.settings import load_settings

    folder = load_settings(config, data=data).data
    if (worker := Worker(url, token) if url else Worker.serving(folder)) is None:
        raise SegueError(f"no worker is serving {folder}: give its --data or its --url")
    with closing(worker):
        worker.reload()
    print("Reloaded.")
