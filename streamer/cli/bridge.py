from pathlib import Path
from typing import Annotated

from typer import Option

from streamer.cli import options
from streamer.cli.output import say
from topics.errors import SegueError


def bridge(
    topic: Annotated[str, Option("--from", metavar="TOPIC", help="The service's own topic.")],
    broker: options.Broker = None,
    columns: Annotated[
        list[str] | None,
        Option(metavar="FIELD=PATH,...", help="Name an event's fields: user=member.id."),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="PATH=VALUE,...", help="Take only the events that have these values."),
    ] = None,
    decode: Annotated[
        str | None,
        Option(metavar="MODULE:FUNCTION", help="From a record's bytes to dicts, in place of JSON."),
    ] = None,
    timezone: options.Timezone = None,
    from_config: Annotated[
        Path | None,
        Option(metavar="FILE", help="The settings of the topic's cluster, if it is another."),
    ] = None,
    config: options.Config = None,
) -> None:
    """Follow a topic that you already have, and republish it as plays."""
    import asyncio
    import signal
    from contextlib import closing, suppress

    import uvloop
    from msgspec.structs import replace

    from replay.reading import ReadOptions
    from streamer.bridge.events import Translator
    from streamer.bridge.following import Bridge
    from streamer.logs import set_up_logging
    from streamer.settings import load_settings
    from topics.cluster import Cluster

    ours = load_settings(config, broker=broker)
    theirs = load_settings(from_config, environment=False) if from_config else ours
    if not ours.broker or not theirs.broker:
        raise SegueError("a bridge needs a broker: give --broker, or `broker` in the settings")
    if theirs.broker == ours.broker and topic in ours.kafka.topics:
        raise SegueError(f"{topic} is one of Segue's own topics: --from takes the service's")
    how = ReadOptions(timezone=timezone, columns=options.pairs_of(columns, "--columns"))
    translator = Translator(how, options.pairs_of(where, "--where"), decode)
    reading = replace(theirs.kafka, create_topics=False, group=f"{ours.kafka.group}.bridge")
    source, target = Cluster(theirs.broker, reading), Cluster(ours.broker, ours.kafka)
    following = Bridge(source, topic, target, translator)
    set_up_logging(ours.log_level)

    async def run() -> None:
        task = asyncio.create_task(following.run())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with closing(source), closing(target), suppress(asyncio.CancelledError):
            await task

    uvloop.run(run())
    say(following.summary())
