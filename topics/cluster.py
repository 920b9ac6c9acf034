"""Looking topics up, creating them and deleting them, through whichever broker answers."""

import asyncio
import copy
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.conn import collect_hosts
from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataRequest

from topics.broker_connection import ANSWER_SECONDS, Address, BrokerConnection
from topics.client_errors import BrokerRefusal, Unavailable
from topics.connections import REQUEST_SECONDS, connection_options, kafka_errors_explained
from topics.describe_topics import DescribeTopics
from topics.errors import SegueError
from topics.settings import KafkaSettings

_CLUSTER_DEFAULT = -1
_HOUR_MS = 3_600_000
PLAYS_CONFIG = {
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    "message.timestamp.type": "LogAppendTime",
    # Otherwise a loss of power takes acknowledged plays, and their offsets are used again.
    "flush.messages": "1",
}
COMPACTED_CONFIG = {
    "cleanup.policy": "compact",
    # Kafka cleans only closed segments. With this, a forgotten listener's records go within a day.
    "max.compaction.lag.ms": str(24 * _HOUR_MS),
    # Every starting worker reads the marks, and the markers of their transactions, that are left.
    "segment.ms": str(_HOUR_MS // 6),
    "delete.retention.ms": str(_HOUR_MS // 6),
    "message.timestamp.type": "LogAppendTime",
    "flush.messages": "1",
}
# What is passed on names listeners, and is of no use after a few seconds.
_PASSING_CONFIG = {
    "retention.ms": "300000",
    "segment.ms": "300000",
    "message.timestamp.type": "LogAppendTime",
}


class Topic(NamedTuple):
    identity: str
    # By partition, if it has one now.
    leaders: list[Address | None]


class Cluster:
    """A Kafka cluster, as one deployment's settings see it."""

    def __init__(self, broker: str, settings: KafkaSettings) -> None:
        self.broker = broker
        self.settings = settings
        self._security = connection_options(settings)
        try:
            self._named = [(host, port) for host, port, _ in collect_hosts(broker)]
            if not all(host and 0 < port < 2**16 for host, port in self._named):
                raise ValueError
        except ValueError:
            raise BrokerRefusal(f"a broker is HOST:PORT, not {broker!r}") from None
        self._discovered: list[Address] = []
        # To the broker that answered last.
        self._connection = self.connection_to(self._named[0])

    def close(self) -> None:
        self._connection.close()

    def for_another_loop(self) -> Cluster:
        """One with a connection of its own. Each knows of every broker that the other has seen."""
        twin = copy.copy(self)
        twin._connection = self.connection_to(self._connection.address)
        return twin

    def connection_to(self, address: Address) -> BrokerConnection:
        return BrokerConnection(address, self._security)

    @property
    def options(self) -> dict[str, Any]:
        """For an aiokafka client that starts just after a look-up, from the broker that did it."""
        host, port = self._connection.address
        server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return self._security | {"bootstrap_servers": server}

    def take_over_look_ups(self, client: Any) -> None:
        """Do an aiokafka client's look-ups, since its own make the broker create missing topics."""

        async def update(metadata: Any, topics: Iterable[str]) -> bool:
            with suppress(SegueError):
                request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
                metadata.update_metadata(await self._ask(request))
                return True
            return False

        client._metadata_update = update

    async def describe(self, names: Iterable[str]) -> dict[str, Topic]:
        """Those of the topics that exist and that this account may see."""
        return {
            name: topic
            for name, topic in (await self._look_up(names)).items()
            if isinstance(topic, Topic)
        }

    async def ensure(self, names: Iterable[str]) -> dict[str, Topic]:
        """Describe topics, after creating any that are missing, if the settings allow that."""
        found = await self._look_up(names)
        missing = [name for name, topic in found.items() if not isinstance(topic, Topic)]
        if not missing:
            return found
        for name in missing:
            if found[name] is errors.TopicAuthorizationFailedError:
                raise BrokerRefusal(f"this Kafka account may not use {name}: grant it the ACLs")
        if not self.settings.create_topics:
            raise BrokerRefusal(
                f"Kafka has no topic {', '.join(missing)}, and create_topics is off."
                " Create the topics, or turn it on"
            )
        await self._create(missing)
        for _ in range(REQUEST_SECONDS * 20):
            if len(described := await self.describe(found)) == len(found):
                return described
            await asyncio.sleep(0.05)
        raise Unavailable(f"Kafka has not yet made {', '.join(missing)}")

    async def delete(self, names: Iterable[str]) -> None:
        async with self._admin() as admin:
            response = await admin.delete_topics(list(names))
        _check(response.topic_error_codes, "delete", errors.UnknownTopicOrPartitionError)

    async def config_of(self, name: str, keys: Iterable[str]) -> dict[str, str] | None:
        """Some of a topic's configuration, or None if this account may not read it."""
        request = DescribeConfigsRequest([(ConfigResourceType.TOPIC, name, list(keys))])
        [(code, *_, entries)] = (await self._ask(request)).resources
        if code and errors.for_code(code).retriable:
            raise Unavailable(f"Kafka did not describe {name}: {errors.for_code(code)()}")
        return None if code else {key: value for key, value, *_ in entries}

    async def describe_group(self) -> tuple[str, set[str]]:
        """The group's protocol, which is empty during a rebalance, and its members' client ids."""
        await self.describe([])
        async with self._admin() as admin:
            [response] = await admin.describe_consumer_groups([self.settings.group])
        [(_, _, _, _, protocol, members, *_)] = response.groups
        return protocol, {client for _, client, *_ in members}

    async def _look_up(self, names: Iterable[str]) -> dict[str, Any]:
        """Each name's Topic, or the class of Kafka's error."""
        try:
            response = await self._ask(DescribeTopics(list(names)))
        except NotImplementedError:
            raise BrokerRefusal(f"Kafka at {self.broker} is older than 2.8") from None
        if not response.brokers and self.settings.sasl_token_function:
            # aiokafka does not read the broker's refusal of a token, so this is all that shows.
            raise Unavailable(f"Kafka at {self.broker} did not accept the token, or is starting")
        brokers = {node: (host, port) for node, host, port, *_ in response.brokers}
        self._discovered[:] = list(brokers.values()) or self._discovered
        found = {}
        for code, name, id_halves, _, partitions, *_ in response.topics:
            identity = "".join(f"{half % 2**64:016x}" for half in id_halves)
            leaders = {index: brokers.get(leader) for _, index, leader, *_ in partitions}
            topic = Topic(identity, [leaders[index] for index in sorted(leaders)])
            found[name] = errors.for_code(code) if code else topic
        return found

    async def _ask(self, request: Any) -> Any:
        """Try each broker that was named or has been seen, starting with the last that answered."""
        tried: set[Address] = set()
        while True:
            connection = self._connection
            try:
                # Not aiokafka's bootstrap, to which a wrong password is a broker that is down.
                with kafka_errors_explained(self.broker):
                    async with asyncio.timeout(ANSWER_SECONDS):
                        return await connection.send(request)
            except Unavailable:
                connection.close()
                tried.add(connection.address)
                untried = [each for each in self._named + self._discovered if each not in tried]
                if not untried:
                    raise
                # Another call may have moved on already.
                if self._connection is connection:
                    self._connection = self.connection_to(untried[0])

    async def _create(self, names: list[str]) -> None:
        async with self._admin() as admin:
            response = await admin.create_topics([self._new_topic(name) for name in names])
        _check(response.topic_errors, "create", errors.TopicAlreadyExistsError)

    def _new_topic(self, name: str) -> NewTopic:
        settings = self.settings
        if name == settings.plays_topic:
            topic = NewTopic(name, settings.plays_partitions, 1, topic_configs=PLAYS_CONFIG)
        elif name in settings.shard_topics and name not in settings.topics:
            config = COMPACTED_CONFIG if name in settings.compacted_topics else _PASSING_CONFIG
            topic = NewTopic(name, settings.shard_topics[name], 1, topic_configs=config)
        else:
            days = {settings.rejected_topic: 7, settings.served_topic: 30}.get(name, 0)
            keep = _HOUR_MS * (24 * days or 1)
            config = {"retention.ms": str(keep), "segment.ms": str(min(keep, 24 * _HOUR_MS))}
            config["message.timestamp.type"] = "LogAppendTime"
            partitions = settings.request_partitions if name == settings.requests_topic else 1
            topic = NewTopic(name, partitions, 1, topic_configs=config)
        # The constructor refuses the value that Kafka reads as the cluster's default.
        topic.replication_factor = settings.replication or _CLUSTER_DEFAULT
        return topic

    @asynccontextmanager
    async def _admin(self) -> AsyncIterator[Any]:
        admin = AIOKafkaAdminClient(**self.options)
        try:
            with kafka_errors_explained(self.broker):
                await admin.start()
                yield admin
        finally:
            await admin.close()


def _check(results: list[tuple], action: str, harmless: type) -> None:
    """The admin client returns its errors, and does not raise them."""
    for name, code, *detail in results:
        if code and (error := errors.for_code(code)) is not harmless:
            kind = Unavailable if error.retriable else BrokerRefusal
            raise kind(f"Kafka did not {action} the topic {name}: {error(*detail)}")
