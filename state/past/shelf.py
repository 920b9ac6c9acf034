"""Sorted keys and values: those of a store, under the changes that it has yet to take."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import Protocol

from msgspec import msgpack

from state.past.keys import KEY_BYTES

Entry = tuple[bytes, bytes]
# None deletes.
Change = tuple[bytes, bytes | None]

# A key is one of these kinds, then a listener's key, and for a chapter its last and first time.
TOTALS, HEAD, OUTLINE, CHAPTER = b"\0", b"\1", b"\2", b"\3"
# Only a sharded store has these: see `state.past.shards`.
OUTBOX, RECORD_COUNT, SHARDS = b"\4", b"\5", b"\6"
# Each of these names a range of listeners, whose deleted entries may still be in the store's files.
TO_PURGE = b"\7"
END = b"\xff" * 2 * KEY_BYTES
_PREFIX = 1 + KEY_BYTES


class Stored(Protocol):
    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, low: bytes, high: bytes) -> Iterator[Entry]:
        """As they are at the call, from one key up to another."""


class _Nothing:
    def get(self, key: bytes) -> bytes | None:
        return None

    def scan(self, low: bytes, high: bytes) -> Iterator[Entry]:
        return iter(())


class Shelf:
    """Without a store, the changes are all that there is."""

    def __init__(self) -> None:
        self.stored: Stored = _Nothing()
        self._changes: dict[bytes, dict[bytes, bytes | None]] = defaultdict(dict)

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    def take_changes(self) -> list[Change]:
        """For the store, which must have them before the next read."""
        changes, self._changes = self._changes, defaultdict(dict)
        return [change for some in changes.values() for change in some.items()]

    def put(self, key: bytes, value: bytes | None) -> None:
        self._changes[key[:_PREFIX]][key] = value

    def mark_for_purge(self, low: bytes, high: bytes) -> None:
        # A key of its own, since a purge that is under way will delete the marks that it has read.
        self.put(TO_PURGE + secrets.token_bytes(8), msgpack.encode((low, high)))

    def get(self, key: bytes) -> bytes | None:
        changes = self._changes.get(key[:_PREFIX], {})
        return changes[key] if key in changes else self.stored.get(key)

    def scan(self, low: bytes = b"", high: bytes = END) -> Iterator[Entry]:
        """As they are at the call, from one key up to another."""
        groups: Iterable[dict] = self._changes.values()
        if len(low) >= _PREFIX and low[:_PREFIX] == high[:_PREFIX]:
            groups = [self._changes.get(low[:_PREFIX], {})]
        stored = self.stored.scan(low, high)
        changes = sorted(it for some in groups for it in some.items() if low <= it[0] < high)
        if not changes:
            return stored
        versions = groupby(merge(changes, stored, key=itemgetter(0)), itemgetter(0))
        return (it for it in (next(same) for _, same in versions) if it[1] is not None)

    def of(self, kind: bytes, listener: bytes, since: int = 0) -> Iterator[Entry]:
        """A listener's chapters or outlines in order, without those that end before a time."""
        return self.scan(kind + listener + since.to_bytes(4), kind + listener + END)
