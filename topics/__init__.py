"""Messages, topic names and the Kafka client."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from topics.client import Client

__version__ = "0.1.0"
__all__ = ["Client"]


def __getattr__(name: str) -> Any:
    # Every command imports this package, and few of them need aiokafka.
    if name == "Client":
        from topics.client import Client

        return Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
