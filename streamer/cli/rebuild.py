from contextlib import closing

from streamer.cli import options
from streamer.cli.output import plain, progress_bar, say_if_sharded


def rebuild(data: options.Data = None, config: options.Config = None) -> None:
    """Derive the tables again, after a change of their settings."""
    from streamer.durable import DurableEngine
    from streamer.settings import load_settings

    settings = load_settings(config, data=data)
    with (
        progress_bar("Rebuilding"),
        closing(DurableEngine(settings.data, settings.engine, rebuild=True)) as durable,
    ):
        plays = durable.engine.stats().plays
        say_if_sharded("the rebuild", durable.shards is not None)
    print(plain(f"Rebuilt {settings.data} from {plays:,} plays, with {settings.engine.tables}."))
