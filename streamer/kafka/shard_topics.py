"""What a sharded deployment's own topics must be like."""

from topics.client_errors import BrokerRefusal
from topics.cluster import Cluster, Topic


async def ensure_shard_topics(cluster: Cluster) -> dict[str, Topic]:
    """Describe them, after creating any that are missing. Refuse one that would lose listeners."""
    settings = cluster.settings
    topics = await cluster.ensure(settings.shard_topics)
    for name in settings.compacted_topics:
        config = await cluster.config_of(name, ["cleanup.policy"])
        if config is None:
            raise BrokerRefusal(
                f"this Kafka account may not see whether {name} is compacted:"
                " grant it DescribeConfigs on that topic"
            )
        if (policy := config["cleanup.policy"]) != "compact":
            raise BrokerRefusal(
                f"{name} has cleanup.policy={policy}, so Kafka would delete what workers need."
                " It must be compacted, and no more: give it cleanup.policy=compact"
            )
    for name, wanted in settings.shard_topics.items():
        if (found := len(topics[name].leaders)) != wanted:
            raise BrokerRefusal(
                f"{name} has {found} partitions, and must have {wanted}"
                if name == settings.window_topic
                else f"{name} has {found} partitions, one for each shard, but this worker has"
                f" shards = {wanted}. The number is fixed when the topics are created"
            )
    return topics


async def listeners_topic_id(cluster: Cluster, known: str) -> str:
    """Check the topics, and that the listeners are still in the one with this id, if any."""
    settings = cluster.settings
    identity = (await ensure_shard_topics(cluster))[settings.listeners_topic].identity
    if known not in ("", identity):
        raise BrokerRefusal(
            f"{settings.listeners_topic} was deleted and created again, or is on another cluster,"
            " so it lacks listeners' histories. To read them from the plays again, delete it and"
            f" {settings.window_topic}, and use empty --data folders"
        )
    return identity
