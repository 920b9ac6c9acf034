"""Places in the log of plays, and the `after` tokens that name them."""

import re

from msgspec import Struct

from topics.errors import InvalidRequest

# The next offset to read, by partition.
Offsets = dict[int, int]

_TOKEN = re.compile(r"(\d{1,9}:\d{1,19})(,\d{1,9}:\d{1,19})*")


class LogPosition(Struct, frozen=True):
    """How far a store has read. Without a broker, partition 0 counts the batches applied."""

    topic: str = ""
    # Kafka's id of the topic, which changes when the topic is deleted and created again.
    identity: str = ""
    offsets: Offsets = {}

    def advanced(self, offsets: Offsets) -> LogPosition:
        return LogPosition(self.topic, self.identity, self.offsets | offsets)


def token_of(offsets: Offsets) -> str:
    """The `after` token of these offsets.

    >>> token_of({0: 42, 3: 7})
    '0:42,3:7'
    """
    return ",".join([f"{partition}:{offset}" for partition, offset in offsets.items()])


def offsets_of(token: str) -> Offsets:
    """The offsets that an `after` token names. Publishing nothing gives the empty token."""
    if not token:
        return {}
    if not _TOKEN.fullmatch(token):
        raise InvalidRequest("after must be a position that publishing returned, such as 0:42")
    pairs = [pair.split(":") for pair in token.split(",")]
    return {int(partition): int(offset) for partition, offset in pairs}
