"""The names of the topics, and how to connect to the cluster that holds them."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr, replace

_TOPIC_PATTERN = r"^[A-Za-z0-9._-]{1,249}\Z"
TopicName = Annotated[str, Meta(pattern=_TOPIC_PATTERN)]
Partitions = Annotated[int, Meta(ge=1, le=256)]


class KafkaSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None of these changes results."""

    plays_topic: TopicName = "segue.plays"
    requests_topic: TopicName = "segue.requests"
    # Also the prefix, with a dot, of every other topic that a request may name in `reply_to`.
    replies_topic: TopicName = "segue.replies"
    rejected_topic: TopicName = "segue.rejected"
    # If given, every list that is served is logged there.
    served_topic: TopicName | None = None
    # The consumer group that shares the requests out.
    group: Annotated[str, Meta(min_length=1)] = "segue"
    # A sharded deployment's. Unless given, they start with the group's name, which no other has.
    listeners_topic: TopicName = ""
    window_topic: TopicName = ""
    passed_topic: TopicName = ""
    returned_topic: TopicName = ""

    create_topics: bool = True
    # Copies of each topic that is created. The default is the cluster's own.
    replication: Annotated[int, Meta(ge=1, le=100)] | None = None
    plays_partitions: Partitions = 1
    # At most this many workers answer requests over Kafka.
    request_partitions: Partitions = 6
    # Fixed when a sharded deployment's topics are created.
    shards: Partitions = 24

    # Giving a certificate, a user name or a token function turns TLS on, unless this is false.
    tls: bool | None = None
    tls_ca_file: str | None = None
    tls_cert_file: str | None = None
    tls_key_file: str | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = (
        "SCRAM-SHA-512"
    )
    sasl_username: str | None = None
    sasl_password: str | None = None
    # A module:function that gives a token, for OAUTHBEARER in place of a password.
    sasl_token_function: str | None = None

    def __post_init__(self) -> None:
        prefix = re.sub(r"[^A-Za-z0-9._-]", lambda odd: f"_{ord(odd[0]):x}", self.group)[-230:]
        for kind in ("listeners", "window", "passed", "returned"):
            if not getattr(self, f"{kind}_topic"):
                force_setattr(self, f"{kind}_topic", f"{prefix}.{kind}")
        if (self.sasl_username is None) != (self.sasl_password is None):
            raise ValueError("sasl_username and sasl_password must be given together")
        if self.sasl_token_function and self.sasl_username is not None:
            raise ValueError("give sasl_token_function or sasl_username, not both")
        if self.sasl_mechanism == "OAUTHBEARER" and not self.sasl_token_function:
            raise ValueError("OAUTHBEARER needs sasl_token_function")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("tls_key_file needs tls_cert_file")
        self.check_names(self.topics)

    def check_names(self, topics: tuple[str, ...]) -> None:
        topics += (self.served_topic,) if self.served_topic else ()
        if len(set(topics)) < len(topics):
            raise ValueError("the topics need different names")
        if sum(map(self.is_reply_topic, topics)) > 1:
            raise ValueError("only reply topics may start with the name of replies_topic")

    def __repr__(self) -> str:
        # The generated one would show the password.
        return f"KafkaSettings(plays_topic={self.plays_topic!r}, ...)"

    @property
    def topics(self) -> tuple[str, str, str, str]:
        return self.plays_topic, self.requests_topic, self.replies_topic, self.rejected_topic

    @property
    def shard_topics(self) -> dict[str, int]:
        """The topics that a sharded deployment has besides, each with its number of partitions."""
        by_shard = self.listeners_topic, self.passed_topic, self.returned_topic
        return dict.fromkeys(by_shard, self.shards) | {self.window_topic: 2}

    @property
    def passing_topics(self) -> tuple[str, str]:
        return self.passed_topic, self.returned_topic

    @property
    def compacted_topics(self) -> tuple[str, str]:
        return self.listeners_topic, self.window_topic

    @property
    def uses_tls(self) -> bool:
        if self.tls is not None:
            return self.tls
        signs_in = self.sasl_username or self.sasl_token_function
        return bool(self.tls_ca_file or self.tls_cert_file or signs_in)

    def is_reply_topic(self, name: str) -> bool:
        return name == self.replies_topic or bool(
            name.startswith(f"{self.replies_topic}.") and re.match(_TOPIC_PATTERN, name)
        )

    def under(self, prefix: str) -> KafkaSettings:
        """The same cluster, with the topics and the group of a separate deployment."""
        return replace(
            self,
            plays_topic=f"{prefix}.plays",
            requests_topic=f"{prefix}.requests",
            replies_topic=f"{prefix}.replies",
            rejected_topic=f"{prefix}.rejected",
            listeners_topic=f"{prefix}.listeners",
            window_topic=f"{prefix}.window",
            passed_topic=f"{prefix}.passed",
            returned_topic=f"{prefix}.returned",
            served_topic=None,
            group=prefix,
        )
