"""Giving a sharded worker's folder the published snapshot, if it cannot read on from its own."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

from msgspec import Raw, msgpack
from msgspec.structs import asdict

from state.errors import SettingsChanged
from state.past.shards import Standing, first_entries, sharding_of
from state.store.folder import check_format, discard_store, holds_store, locked
from state.store.manifest import PAST, Block, Checkpoint, Manifest
from state.store.store import Store, create
from streamer.kafka.shard_topics import ensure_shard_topics, listeners_topic_id
from streamer.settings import Settings
from streamer.shards.partition import Partition, Stretch, bounds_of
from streamer.shards.progress import BLOCKS, Progress, Published
from topics.client_errors import Unavailable
from topics.cluster import Cluster
from topics.connections import kafka_errors_explained
from topics.log_reader import OLDEST
from topics.positions import LogPosition, Offsets

log = logging.getLogger("segue")

_RETRY_SECONDS = 0.25
# A topic that has just been created is without leaders for a moment.
_FAILURES_BEFORE_OUTAGE = 8


def seed(settings: Settings) -> None:
    """An empty folder waits for Kafka. Any other is left as it is while Kafka is away."""
    assert settings.broker
    position, failures = None, 0
    if holds_store(settings.data):
        with closing(Store(settings.data, None, read_only=True)) as store:
            position = msgpack.decode(store.manifest.position, type=LogPosition | None)
            if store.manifest.fed_by is not None and sharding_of(store.past) is None:
                return
    with asyncio.Runner() as runner, closing(Cluster(settings.broker, settings.kafka)) as cluster:
        while True:
            try:
                with kafka_errors_explained(settings.broker):
                    if published := runner.run(_snapshot_for(settings, cluster, position)):
                        _fill(settings, published, _blocks(runner, cluster, published))
                return
            except Unavailable as problem:
                if position is not None and holds_store(settings.data):
                    return
                failures += 1
                if failures == _FAILURES_BEFORE_OUTAGE:
                    log.warning("Waiting for Kafka: %s", problem)
                time.sleep(_RETRY_SECONDS)


def _is_kept(position: LogPosition, oldest: Offsets) -> bool:
    return all(position.offsets.get(partition, 0) >= first for partition, first in oldest.items())


async def _snapshot_for(
    settings: Settings, cluster: Cluster, position: LogPosition | None
) -> Published | None:
    oldest = await bounds_of(cluster, settings.kafka.plays_topic, OLDEST)
    if position is not None and _is_kept(position, oldest):
        return None
    await ensure_shard_topics(cluster)
    await (progress := Progress(cluster)).read()
    published = progress.snapshots.published
    if published is None:
        return None
    start = published.mark.position
    if position is not None and not (
        start.identity == position.identity and _is_kept(start, oldest)
    ):
        return None
    await listeners_topic_id(cluster, published.sharding.topic)
    check_format(published.format, settings.kafka.window_topic)
    theirs, ours = asdict(published.tables), asdict(settings.engine.tables)
    if name := next((it for it in ours if theirs[it] != ours[it]), None):
        raise SettingsChanged(
            f"the deployment's workers have engine.tables.{name} = {theirs[name]}, where this one"
            f" has {ours[name]}. Give this worker their settings. To change those, run"
            " `segue rebuild` on the workers' folders, and start those workers first"
        )
    return published


def _pieces(runner: asyncio.Runner, cluster: Cluster, published: Published) -> Iterator[Block]:
    partition = Partition(cluster, cluster.settings.window_topic, BLOCKS)
    stretches, count = partition.read(*published.offsets), 0

    async def more() -> Stretch | None:
        return await anext(stretches, None)

    while stretch := runner.run(more()):
        count += len(stretch.records)
        yield from (msgpack.decode(record.value, type=Block) for record in stretch.records)
    if count != len(range(*published.keys)):
        raise Unavailable(f"the snapshot in {partition.topic} was replaced while it was read")


def _blocks(runner: asyncio.Runner, cluster: Cluster, published: Published) -> Iterator[Block]:
    for name, pieces in groupby(_pieces(runner, cluster, published), itemgetter(0)):
        yield name, b"".join(piece for _, piece in pieces)
    yield PAST, msgpack.encode(first_entries(published.sharding, Standing()))


def _fill(settings: Settings, published: Published, blocks: Iterator[Block]) -> None:
    log.info("Starting from the snapshot in %s", settings.kafka.window_topic)
    manifest = Manifest(
        format=published.format,
        tables=published.tables,
        checkpoint=Checkpoint(written_at=published.taken_at),
        fed_by="kafka",
        position=Raw(msgpack.encode(published.mark.position)),
    )
    with locked(settings.data):
        discard_store(settings.data)
        create(settings.data, manifest, blocks)
