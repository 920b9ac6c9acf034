"""What commands can ask of a target."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from state.facts.batch import Batch
from topics.messages import Track
from topics.requests import Recommendation, Reply, Request
from topics.stats import Applied, Stats


class Target(ABC):
    # Rows in each batch of an import.
    batch_size = 20_000

    @abstractmethod
    def send(self, batch: Batch) -> Applied | None:
        """Store a batch durably. Kafka cannot say what it changed."""

    @abstractmethod
    def recommend(self, request: Request) -> Reply: ...

    @abstractmethod
    def close(self) -> None: ...


class QueryableTarget(Target):
    """A target that can also be asked about its state."""

    @abstractmethod
    def stats(self, digest: bool) -> Stats: ...

    @abstractmethod
    def knows(self, artist: str, title: str | None) -> bool:
        """Whether there is a track of this name or, without a title, such an artist."""

    @abstractmethod
    def search(self, text: str, n: int) -> list[Recommendation]: ...

    @abstractmethod
    def listeners(self, prefix: str, n: int) -> list[str] | None:
        """None where the caller may not know."""

    @abstractmethod
    def declared(self) -> Iterator[Track]: ...

    @abstractmethod
    def ids_of_recordings(self, mbids: list[str]) -> dict[str, str]:
        """The tracks that have some of these MBIDs."""

    @abstractmethod
    def export(self) -> Iterator[bytes]:
        """Every fact, as JSON Lines."""

    @abstractmethod
    def backup(self, path: Path) -> None: ...
