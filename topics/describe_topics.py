"""Version 10 of Kafka's Metadata request, the first with topic ids. aiokafka stops at 5.

Only its id shows that a topic was deleted and created again. Without it, a worker would resume at
its old offset among other plays, and skip those before it. confluent-kafka gives the id too, but
is 16 MB more to install.
"""

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
)


def _structs(*fields: tuple[str, object]) -> CompactArray:
    """Each ends in tagged fields, which CompactArray would leave out if none is named."""
    return CompactArray(Schema(*fields, tagged_fields=()))


_TEXT = CompactString("utf-8")
_UUID = Schema(("high", Int64), ("low", Int64))
_NO_ID = (0, 0)
_BROKERS = _structs(("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT))
_PARTITIONS = _structs(
    ("error_code", Int16),
    ("index", Int32),
    ("leader", Int32),
    ("leader_epoch", Int32),
    ("replicas", CompactArray(Int32)),
    ("in_sync_replicas", CompactArray(Int32)),
    ("offline_replicas", CompactArray(Int32)),
)
_TOPICS = _structs(
    ("error_code", Int16),
    ("name", _TEXT),
    ("id", _UUID),
    ("is_internal", Boolean),
    ("partitions", _PARTITIONS),
    ("authorized_operations", Int32),
)


class _Response(Response):
    API_KEY = 3
    API_VERSION = 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _BROKERS),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
    )


class _Request(RequestStruct):
    API_KEY = _Response.API_KEY
    API_VERSION = _Response.API_VERSION
    RESPONSE_TYPE = _Response
    SCHEMA = Schema(
        ("topics", _structs(("id", _UUID), ("name", _TEXT))),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        tagged_fields=(),
    )


class DescribeTopics(Request[_Request]):
    """Asks about some topics, and never makes the broker create one."""

    API_KEY = _Request.API_KEY

    def __init__(self, names: list[str]) -> None:
        self._names = names

    def build(self, request_struct_class: type[_Request]) -> _Request:
        topics = [(_NO_ID, name) for name in self._names]
        return request_struct_class(topics, False, False, False)
