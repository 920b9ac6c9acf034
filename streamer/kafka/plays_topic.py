"""What a plays topic must be like, for every worker to find the same whole history in it."""

import logging

from topics.client_errors import BrokerRefusal
from topics.cluster import PLAYS_CONFIG, Cluster, Topic
from topics.fetched import Fetched

log = logging.getLogger("segue")

MOST_PARTITIONS = 1024
_TIME_TYPE = "message.timestamp.type"
_RETENTION = ("retention.ms", "retention.bytes")


class PlaysTopicCheck:
    """It goes by the topic's configuration, or by its records if the account may not read that."""

    def __init__(self, cluster: Cluster, is_sharded: bool = False) -> None:
        self._cluster = cluster
        self._name = cluster.settings.plays_topic
        self._partitions = 0
        # A sharded worker starts from the window topic.
        self._warns = not is_sharded
        self.sees_config = False

    async def topic(self, topic: Topic) -> None:
        self._partitions = len(topic.leaders)
        if self._partitions > MOST_PARTITIONS:
            raise BrokerRefusal(
                f"{self._name} has {self._partitions:,} partitions, and the limit is"
                f" {MOST_PARTITIONS:,}. Use a plays topic with fewer: one is enough"
            )
        config = await self._cluster.config_of(self._name, PLAYS_CONFIG)
        self.sees_config = config is not None
        if config is None:
            return
        policy, time_type = config.get("cleanup.policy", ""), config.get(_TIME_TYPE)
        self._refuse("compact" in policy, time_type == "CreateTime")
        limited = [f"{key}=-1" for key in _RETENTION if config.get(key, "-1") != "-1"]
        if limited and self._warns:
            self._warns = False
            log.warning(
                "%s should have %s. Without that, a new worker will need a backup to start from",
                self._name,
                ", ".join(limited),
            )

    def records(self, fetched: Fetched) -> None:
        if not self.sees_config:
            hint = ". If it has that now, grant this account DescribeConfigs on it"
            self._refuse(fetched.compacted, fetched.producer_timed, hint)

    def _refuse(self, compacted: bool, producer_timed: bool, hint: str = "") -> None:
        if compacted:
            raise BrokerRefusal(
                f"{self._name} is compacted, which deletes all but each user's last play."
                f" Give it cleanup.policy=delete{hint}"
            )
        if producer_timed and self._partitions > 1:
            raise BrokerRefusal(
                f"{self._name} has {self._partitions} partitions and takes its times from"
                " producers, so workers cannot agree on the order of its messages."
                f" Give it {_TIME_TYPE}=LogAppendTime{hint}"
            )
