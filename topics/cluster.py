"""Looking topics up, creating them and deleting them."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.conn import collect_hosts, create_conn

from topics.client_errors import BrokerRefusal, Unavailable
from topics.connections import REQUEST_SECONDS, connection_options, explained
from topics.metadata import DescribeTopics
from topics.settings import KafkaSettings

_CLUSTER_DEFAULT = -1
_HOUR_MS = 3_600_000
_ANSWER_SECONDS = 5
PLAYS_CONFIG = {
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    "message.timestamp.type": "LogAppendTime",
}


Address = tuple[str, int]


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
        self.options = self._security | {"bootstrap_servers": broker}
        try:
            self._addresses = [(host, port) for host, port, _ in collect_hosts(broker)]
            if not all(host and 0 < port < 2**16 for host, port in self._addresses):
                raise ValueError
        except ValueError:
            raise BrokerRefusal(f"a broker is HOST:PORT, not {broker!r}") from None
        self._connection: Any = None
        self._connecting = asyncio.Lock()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()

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

    async def config_of(self, name: str) -> dict[str, str]:
        """A topic's configuration. It is empty if this account may not read it."""
        async with self._admin() as admin:
            resource = ConfigResource(ConfigResourceType.TOPIC, name)
            [response] = await admin.describe_configs([resource])
        return {key: value for *_, entries in response.resources for key, value, *_ in entries}

    async def _look_up(self, names: Iterable[str]) -> dict[str, Any]:
        """Each name's Topic, or the class of Kafka's error."""
        with explained(self.broker):
            connection = await self._connected()
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    response = await connection.send(DescribeTopics(list(names)))
            except TimeoutError:
                connection.close()
                raise
            except NotImplementedError:
                raise BrokerRefusal(f"Kafka at {self.broker} is older than 2.8") from None
        brokers = {node: (host, port) for node, host, port, *_ in response.brokers}
        # The broker that was named may go down while the rest of its cluster is up.
        self._addresses = list(dict.fromkeys([*self._addresses, *brokers.values()]))
        found = {}
        for code, name, id_halves, _, partitions, *_ in response.topics:
            identity = "".join(f"{half % 2**64:016x}" for half in id_halves)
            leaders = {index: brokers.get(leader) for _, index, leader, *_ in partitions}
            topic = Topic(identity, [leaders[index] for index in sorted(leaders)])
            found[name] = errors.for_code(code) if code else topic
        return found

    async def _connected(self) -> Any:
        # aiokafka's own bootstrap reports a wrong password or certificate as a broker that is down.
        async with self._connecting:
            if self._connection is None or not self._connection.connected():
                self._connection = await self._connect_to_any()
            return self._connection

    async def _connect_to_any(self) -> Any:
        *others, last = self._addresses
        for address in others:
            with suppress(OSError, errors.KafkaError):
                return await self.connect_to(address)
        return await self.connect_to(last)

    async def connect_to(self, address: Address) -> Any:
        async with asyncio.timeout(_ANSWER_SECONDS):
            return await create_conn(*address, **self._security)

    async def _create(self, names: list[str]) -> None:
        async with self._admin() as admin:
            response = await admin.create_topics([self._new_topic(name) for name in names])
        _check(response.topic_errors, "create", errors.TopicAlreadyExistsError)

    def _new_topic(self, name: str) -> NewTopic:
        settings = self.settings
        if name == settings.plays_topic:
            topic = NewTopic(name, settings.plays_partitions, 1, topic_configs=PLAYS_CONFIG)
        else:
            keep = _HOUR_MS * (7 * 24 if name == settings.rejected_topic else 1)
            config = {"retention.ms": str(keep), "segment.ms": str(keep)}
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
            with explained(self.broker):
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
