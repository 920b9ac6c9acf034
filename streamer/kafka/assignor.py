"""Faust's assignor, told which partitions to move so that no shard is copied without need.

Left alone, it also moves partitions between workers that both stay, or gives a new worker none.
And it knows nothing of what a restarted worker has in its folder.
"""

from collections.abc import Callable
from typing import Any

import faust
from faust.assignor.client_assignment import ClientAssignment, ClientMetadata
from faust.assignor.partition_assignor import PartitionAssignor

# Partitions, by member.
Claims = dict[str, set[int]]


class Assignor(PartitionAssignor):
    """A member's actives are what it has now. Its standbys are the shards that it had last."""

    # Kafka lets in only a member whose protocol has the group's name.
    name = ""
    # One that has dropped out of the group may have lost its partitions to others.
    is_member: Callable[[], bool]
    _assignment: Any

    def __init__(self, app: faust.App, replicas: int = 1) -> None:
        # With no replicas, Faust takes from every member that has more than the least.
        super().__init__(app, replicas=1)
        self.last_shards: frozenset[int] = frozenset()

    def metadata(self, topics: set[str]) -> Any:
        self._assignment = ClientAssignment(
            actives=self._assignment.actives if self.is_member() else {},
            standbys={topic: sorted(self.last_shards) for topic in topics},
        )
        return super().metadata(topics)

    def assign(self, cluster: Any, member_metadata: Any) -> Any:
        said: dict[str, Any] = {
            member: ClientMetadata.loads(it.user_data) for member, it in member_metadata.items()
        }
        claims = {member: it.assignment for member, it in said.items()}
        for topic in {topic for it in member_metadata.values() for topic in it.subscription}:
            every = set(cluster.partitions_for_topic(topic) or ())
            has = {member: every & set(it.actives.get(topic, ())) for member, it in claims.items()}
            had = {member: every & set(it.standbys.get(topic, ())) for member, it in claims.items()}
            _top_up(has, had, every)
            for member, it in claims.items():
                it.actives[topic], it.standbys[topic] = sorted(has[member]), sorted(had[member])
        for member, it in member_metadata.items():
            it.user_data = said[member].dumps()
        return super().assign(cluster, member_metadata)


def _top_up(has: Claims, had: Claims, every: set[int]) -> None:
    """Bring each member up to the least share, with what it had if it can. Faust deals the rest."""
    least, most = len(every) // len(has), -(-len(every) // len(has))
    # Those that had some choose first.
    for member in sorted(has, key=lambda it: not had[it]):
        while len(has[member]) < least:
            spare = every.difference(*has.values())
            fullest = max(map(len, has.values()))
            if fullest > most or not spare:
                spare = spare.union(*(some for some in has.values() if len(some) == fullest))
            awaited = set().union(*(had[it] - has[it] for it in has))
            taken = min(spare & had[member] or spare - awaited or spare)
            for some in has.values():
                some.discard(taken)
            has[member].add(taken)
