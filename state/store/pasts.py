"""The column family that holds listeners' pasts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import msgpack

from state.past.shelf import (
    CHAPTER,
    END,
    HEAD,
    OUTBOX,
    OUTLINE,
    RECORD_COUNT,
    SHARDS,
    TO_PURGE,
    Entry,
)
from state.steps import Steps
from state.store.background import Background
from state.store.database import Database
from state.store.errors import explained
from state.store.manifest import PAST

# Each range costs a few files' rewriting, so more than these are purged as one.
_MOST_RANGES = 32


class StoredPasts:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def get(self, key: bytes) -> bytes | None:
        try:
            return self._database.get(PAST, key)
        except Exception:
            with explained(self._folder):  # entering it costs as much as the read
                raise

    def scan(self, low: bytes, high: bytes) -> Iterator[Entry]:
        def checked(entries: Iterator[Entry]) -> Iterator[Entry]:
            with explained(self._folder):
                yield from entries

        return checked(self._database.scan(PAST, low, high))

    def purging(self, disk: Background) -> Steps:
        """Take erased listeners out of the files, where a deletion only hides them."""
        if self.get(SHARDS):
            yield from disk.run(partial(self._database.purge, PAST, [(OUTBOX, RECORD_COUNT)]))
        if marks := dict(self.scan(TO_PURGE, TO_PURGE + END)):
            ranges = sorted({msgpack.decode(it, type=tuple[bytes, bytes]) for it in marks.values()})
            if len(ranges) > _MOST_RANGES:
                ranges = [(ranges[0][0], max(high for _, high in ranges))]
            ranges = [
                (kind + low, kind + high)
                for kind in (HEAD, OUTLINE, CHAPTER, RECORD_COUNT)
                for low, high in ranges
            ]
            yield from disk.run(partial(self._database.purge, PAST, ranges))
            self._database.write({PAST: [(key, None) for key in marks]})
