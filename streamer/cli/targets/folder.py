"""A data folder that no worker is serving."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from scoring.settings import EngineSettings
from state.facts.batch import BATCH_ROWS, Batch
from state.steps import finish
from state.store.folder import require_store
from streamer.cli.targets import Access
from streamer.cli.targets.interface import QueryableTarget
from streamer.durable import DurableEngine
from streamer.recommender import exported
from streamer.settings import Settings
from topics.messages import Track
from topics.requests import Recommendation, Reply, Request
from topics.stats import Applied, Stats


class Folder(QueryableTarget):
    batch_size = BATCH_ROWS

    def __init__(self, settings: Settings, access: Access) -> None:
        if access != "create":
            require_store(settings.data, writing=access == "write")
        self._durable = DurableEngine(
            settings.data,
            None if settings.engine == EngineSettings() else settings.engine,
            None if access == "read" else "direct",
            read_only=access == "read",
            cache_mb=settings.cache_mb,
        )
        self._engine = self._durable.engine

    def send(self, batch: Batch) -> Applied:
        return self._durable.store(batch)

    def recommend(self, request: Request) -> Reply:
        return self._engine.recommend(request)

    def stats(self, digest: bool) -> Stats:
        stats = self._engine.stats()
        return msgspec.structs.replace(stats, digest=self._engine.digest()) if digest else stats

    def knows(self, artist: str, title: str | None) -> bool:
        return bool(self._engine.find(artist, title))

    def search(self, text: str, n: int) -> list[Recommendation]:
        return self._engine.search(text, n)

    def listeners(self, prefix: str, n: int) -> list[str]:
        return self._engine.listeners(prefix, n)

    def declared(self) -> Iterator[Track]:
        return self._engine.declared()

    def ids_of_recordings(self, mbids: list[str]) -> dict[str, str]:
        return self._engine.ids_of_recordings(mbids)

    def export(self) -> Iterator[bytes]:
        return exported(self._engine)

    def backup(self, path: Path) -> None:
        finish(self._durable.backup(path))

    def close(self) -> None:
        self._durable.close()
