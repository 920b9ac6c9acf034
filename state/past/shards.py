"""What a sharded store keeps beside its pasts, on the same shelf and so in the same commits.

The outbox has every shard's new chapters and forgets, until that shard's partition of the listeners
topic is known to have them. With the partition, that lets any worker take over any shard.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import IntEnum
from heapq import merge
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from state.errors import SettingsChanged
from state.past.keys import keys_of, listener_key, shard_of
from state.past.marks import Mark
from state.past.shelf import END, OUTBOX, RECORD_COUNT, SHARDS, Entry, Stored
from state.steps import Steps
from topics.positions import LogPosition

if TYPE_CHECKING:
    from state.state import State

# A listener's key, and a chapter. None says that the partition must have all of theirs anew.
Item = tuple[bytes, bytes | None]
_LETTER_ITEMS = 100
_decode_items = msgpack.Decoder(list[Item]).decode


class Hold(IntEnum):
    NONE = 0
    FILLING = 1
    WHOLE = 2
    RELEASING = 3


class Standing(Struct, frozen=True):
    """Of one shard in this store."""

    hold: Hold = Hold.NONE
    # How far its partition has been read, and the last mark in that.
    read_to: int = 0
    written: Mark = Mark()
    # The store has pasts up to here that were never in the outbox, from before it was sharded.
    unshared: Mark | None = None


class Sharding(Struct, frozen=True):
    count: int
    # Kafka's id of the listeners topic, once it is known.
    topic: str = ""


class Letter(Struct, array_like=True):
    """Some items of one shard's outbox, and the mark at which they arose."""

    mark: Mark
    packed: Raw

    @property
    def items(self) -> list[Item]:
        return _decode_items(self.packed)


_decode_letter = msgpack.Decoder(Letter).decode


def _packed(mark: Mark, items: list[Item]) -> bytes:
    return msgpack.encode(Letter(mark, Raw(msgpack.encode(items))))


def sharding_of(shelf: Stored) -> Sharding | None:
    found = shelf.get(SHARDS)
    return msgpack.decode(found, type=Sharding) if found else None


def first_entries(sharding: Sharding, standing: Standing) -> list[Entry]:
    keys = [SHARDS + bytes([shard]) for shard in range(sharding.count)]
    return [(SHARDS, msgpack.encode(sharding)), *((key, msgpack.encode(standing)) for key in keys)]


class Shards:
    """Its jobs change the shelf, so their steps go between batches."""

    def __init__(self, state: State, count: int, position: LogPosition | None) -> None:
        """A store that was not sharded starts with every shard, if it has read anything."""
        self._state, self._past, self._shelf = state, state.past, state.past.shelf
        self.count = count
        # The last mark, and the last at which nothing was left to age.
        self.mark, self.aged = Mark(position or LogPosition(), state.horizon), Mark()
        if (sharding := sharding_of(self._shelf)) is None:
            first = Standing(Hold.WHOLE, unshared=self.mark) if position else Standing()
            for entry in first_entries(sharding := Sharding(count), first):
                self._shelf.put(*entry)
        if sharding.count != count:
            raise SettingsChanged(
                f"this folder has shards = {sharding.count}, not {count}. The number is fixed when"
                " the topics are created"
            )
        self.topic = sharding.topic
        stored = self._shelf.scan(SHARDS + b"\0", SHARDS + END)
        self.standings = [msgpack.decode(it, type=Standing) for _, it in stored]
        self._next_letter = int.from_bytes(self._shelf.get(OUTBOX) or b"")
        # Scanning from the first letter that may be left passes over no deleted ones.
        self._first_letters = [OUTBOX + bytes([it]) for it in range(count)]
        self._past.shards, self._past.outbox = count, self._past.outbox or []
        self._tell_pasts()
        # Since it was opened.
        self.forgets = self.dropped_bytes = 0
        self.note(position)

    def _tell_pasts(self) -> None:
        self.whole = self._past.held = self._with(Hold.WHOLE)
        self._past.filling = self._with(Hold.FILLING)

    def _with(self, hold: Hold) -> frozenset[int]:
        return frozenset(shard for shard, it in enumerate(self.standings) if it.hold == hold)

    def _set(self, shard: int, **changes: object) -> None:
        self.standings[shard] = standing = replace(self.standings[shard], **changes)
        self._shelf.put(SHARDS + bytes([shard]), msgpack.encode(standing))
        if "hold" in changes:
            self._tell_pasts()

    def setting(self, shard: int, **changes: object) -> Steps:
        """Change some fields of a shard's standing."""
        self._set(shard, **changes)
        yield

    def naming_topic(self, identity: str) -> Steps:
        self.topic = identity
        self._shelf.put(SHARDS, msgpack.encode(Sharding(self.count, identity)))
        yield

    def covers(self, mark: Mark, other: Mark) -> bool:
        return mark.covers(other, self.mark.position.identity)

    def releasing(self, shard: int) -> Steps:
        self._set(shard, hold=Hold.RELEASING, read_to=0, written=Mark(), unshared=None)
        yield from self._past.releasing(shard)
        for key in self._counted(shard):
            self._shelf.put(RECORD_COUNT + key, None)
            yield
        self._set(shard, hold=Hold.NONE)

    # The outbox.

    def note(self, position: LogPosition | None) -> None:
        """Call it after each change to the state, before that is committed."""
        self.mark = Mark(position or LogPosition(), self._state.horizon)
        if not self._state.is_overdue:
            self.aged = self.mark
        by_shard: dict[int, list[Item]] = defaultdict(list)
        for item in self._past.outbox or ():
            by_shard[shard_of(item[0], self.count)].append(item)
        self._past.outbox = []
        for shard, items in by_shard.items():
            for start in range(0, len(items), _LETTER_ITEMS):
                self._post(shard, items[start : start + _LETTER_ITEMS])
            if forgotten := {key for key, chapter in items if chapter is None}:
                self._erase(shard, forgotten)
                self.forgets += 1

    def _post(self, shard: int, items: list[Item]) -> None:
        place = OUTBOX + bytes([shard]) + self._next_letter.to_bytes(8)
        self._shelf.put(place, _packed(self.mark, items))
        self._next_letter += 1
        self._shelf.put(OUTBOX, self._next_letter.to_bytes(8))

    def _erase(self, shard: int, forgotten: set[bytes]) -> None:
        """Take what a `forget` covers out of the outbox now, since the shard may have no owner."""
        for place, letter in self.letters(shard):
            kept = [
                (key, left)
                for key, chapter in letter.items
                if (
                    left := self._past.surviving(chapter)
                    if chapter and key in forgotten
                    else chapter
                )
                or chapter is None
            ]
            if kept != letter.items:
                self._shelf.put(place, _packed(letter.mark, kept))

    def letters(self, shard: int) -> Iterator[tuple[bytes, Letter]]:
        """In order, with their places, as they are at the call."""
        entries = self._shelf.scan(self._first_letters[shard], OUTBOX + bytes([shard]) + END)
        return ((place, _decode_letter(letter)) for place, letter in entries)

    def dropping(self, shard: int, is_written: Callable[[bytes, Letter], bool]) -> Steps:
        """Delete the first of a shard's letters."""
        for place, letter in self.letters(shard):
            if not is_written(place, letter):
                return
            self._shelf.put(place, None)
            self._first_letters[shard] = max(self._first_letters[shard], place + b"\0")
            self.dropped_bytes += len(letter.packed)
            yield

    def sharing(self, shard: int) -> Steps:
        """Have every listener of a whole shard written anew."""
        held = map(listener_key, self._past.names(*keys_of(shard, self.count)))
        for key, _ in groupby(merge(self._counted(shard), held)):
            self._post(shard, [(key, None)])
            yield

    # The shards' partitions.

    def record_count(self, key: bytes) -> int:
        """A listener's records in their partition have numbers below this."""
        return int.from_bytes(self._shelf.get(RECORD_COUNT + key) or b"")

    def _counted(self, shard: int) -> Iterator[bytes]:
        low, high = keys_of(shard, self.count)
        return (key[1:] for key, _ in self._shelf.scan(RECORD_COUNT + low, RECORD_COUNT + high))

    def noting(self, shard: int, counts: dict[bytes, int], read_to: int, written: Mark) -> Steps:
        """Keep what the next stretch of a shard's partition holds, all in one commit."""
        for key, count in counts.items():
            self._shelf.put(RECORD_COUNT + key, count.to_bytes(4) if count else None)
        yield from self.setting(shard, read_to=read_to, written=written)
