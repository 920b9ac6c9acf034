"""The settings on which a deployment's workers must agree.

They are the name of the group's protocol. So Kafka itself turns away a worker that differs, without
disturbing the others, and takes any terms once they have all stopped.
"""

import asyncio
import time
from contextlib import suppress

import msgspec

from streamer.settings import InvalidSettings, Settings
from topics.client_errors import Unavailable
from topics.cluster import Cluster

_PREFIX = "segue "
# The protocol and client id of workers from before Faust had the group.
_OLDER = "roundrobin", {"segue"}
# A worker that was killed stays in its group for a session.
_LINGER_SECONDS = 8
_LOOK_AGAIN_SECONDS = 0.25


class Terms:
    def __init__(self, settings: Settings) -> None:
        ours: dict[str, object] = {"sharded": settings.sharded}
        if settings.sharded:
            ours["kafka.shards"] = settings.kafka.shards
        for name, value in msgspec.structs.asdict(settings.engine.tables).items():
            ours[f"engine.tables.{name}"] = value
        self._ours = {name: msgspec.json.encode(value).decode() for name, value in ours.items()}
        self.name = _PREFIX + " ".join(f"{name}={value}" for name, value in self._ours.items())
        # Whether the group was last seen to be that of an earlier version's workers.
        self.awaits_older_workers = False

    async def check(self, cluster: Cluster) -> None:
        """Refuse to go on if the workers that are running differ. It may not be able to tell."""
        deadline = time.monotonic() + _LINGER_SECONDS
        differences: list[str] = []
        with suppress(Unavailable):
            while True:
                protocol, clients = await cluster.describe_group()
                if protocol or not clients:
                    differences = self._differences(protocol, clients)
                if not differences:
                    return
                if time.monotonic() > deadline:
                    raise InvalidSettings(
                        f"the running workers of the group {cluster.settings.group} have"
                        f" {'; and '.join(differences)}. Give this worker their settings."
                        " To change the whole deployment, stop them all first"
                    )
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)

    def _differences(self, protocol: str, clients: set[str]) -> list[str]:
        self.awaits_older_workers = (protocol, clients) == _OLDER
        theirs = {"sharded": "false"} if self.awaits_older_workers else {}
        if clients and protocol.startswith(_PREFIX):
            theirs = dict(term.partition("=")[::2] for term in protocol.split()[1:])
        return [
            f"{name} = {theirs[name]}, where this one has {ours}"
            for name, ours in self._ours.items()
            if theirs.get(name, ours) != ours
        ]
