"""Each listener's past: chapters that do not overlap, and a head that counts them."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, cast

import msgspec
import numpy as np

from state.past import chapter
from state.past.chapter import Cut
from state.past.keys import keys_of, listener_key, shard_of, shards_at
from state.past.shelf import CHAPTER, END, HEAD, OUTLINE, TOTALS, Shelf
from state.steps import Steps, in_groups

if TYPE_CHECKING:
    from state.state import State

# What `Tables.pasts` says of a listener who is in the window.
UNKNOWN, NO_PAST, HAS_PAST = range(3)
_LOOKED_UP_AT_ONCE = 100
_ERASED_AT_ONCE = 20


class Head(msgspec.Struct, array_like=True, gc=False):
    """A listener's counts. The store has one more, with no name, for all of its listeners."""

    user: str = ""
    listeners: int = 0
    reports: int = 0
    plays: int = 0
    skips: int = 0


# A listener's key, what to add to their counts, the chapters that go, and new ones.
Revision = tuple[bytes, Head, Iterable[bytes], Iterable[Cut]]

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Head).decode


class Pasts:
    def __init__(self, state: State, shelf: Shelf) -> None:
        self._state, self.shelf = state, shelf
        # False while a journal is read again: the store has what its entries did to the pasts.
        self.is_recording = True
        # Only the listeners of these shards get a past here. None is all.
        self.shards, self.held = 1, cast(frozenset[int] | None, None)
        # Those that are being adopted get one too, but it is not yet whole.
        self.filling: frozenset[int] = frozenset()
        # If a list, it gets each new chapter of any shard's listener, and None for a `forget`.
        self.outbox: list[tuple[bytes, bytes | None]] | None = None
        # It rises with every change.
        self.version = 0

    def holds(self, key: bytes) -> bool:
        if self.held is None:
            return True
        return (shard := shard_of(key, self.shards)) in self.held or shard in self.filling

    def count_held(self, places: np.ndarray) -> int:
        """How many of the listeners with these `place_of` their keys are of the shards held."""
        shards = shards_at(places, self.shards)
        return len(places) if self.held is None else int(np.isin(shards, list(self.held)).sum())

    def lacks(self, name: str) -> bool:
        """Whether a listener may have a past that is not held here."""
        if self.held is None or not self._state.horizon:
            return False
        return shard_of(listener_key(name), self.shards) not in self.held

    @property
    def totals(self) -> Head:
        return self._head(TOTALS)

    def head_of(self, name: str) -> Head:
        """All zero for a listener with no past."""
        return self._head(HEAD + listener_key(name))

    def _head(self, key: bytes) -> Head:
        return _decode(found) if (found := self.shelf.get(key)) else Head()

    def names(self, low: bytes = b"", high: bytes = END) -> Iterator[str]:
        """Of the listeners who have a past, in the order of their keys."""
        return (_decode(head).user for _, head in self.shelf.scan(HEAD + low, HEAD + high))

    def overlapping(self, name: str, low: int, high: int) -> dict[bytes, bytes]:
        """A listener's chapters that reach between two times, by the rest of their keys."""
        entries = self.shelf.of(CHAPTER, listener_key(name), max(0, low))
        near = takewhile(lambda it: int.from_bytes(it[0][-4:]) <= high, entries)
        return {place[1:]: value for place, value in near}

    def has_past(self, name: str) -> bool:
        state = self._state
        if (user := state.people.ids.get(name)) is None:
            return self.head_of(name).reports > 0
        if state.tables.pasts[user] == UNKNOWN:
            state.tables.pasts[user] = HAS_PAST if self.head_of(name).reports else NO_PAST
        return state.tables.pasts[user] == HAS_PAST

    def looking_up(self) -> Steps:
        """Find out who in the window has a past. Ingestion leaves that for later."""
        tables, names = self._state.tables, self._state.people.names
        unknown = np.flatnonzero(tables.pasts == UNKNOWN).tolist() if self._state.horizon else ()
        for count, user in enumerate(unknown, 1):
            if (name := names[user]) is None:
                tables.pasts[user] = NO_PAST
            else:
                self.has_past(name)
            if count % _LOOKED_UP_AT_ONCE == 0:
                yield

    def write(self, changes: Iterable[Revision]) -> None:
        """Change some listeners' pasts."""
        shelf, state, totals = self.shelf, self._state, self.totals
        pasts = state.tables.pasts
        for key, more, old, new in changes:
            for place in old:
                shelf.put(OUTLINE + place, None)
                shelf.put(CHAPTER + place, None)
            for cut in new:
                place = key + cut.last.to_bytes(4) + cut.first.to_bytes(4)
                shelf.put(OUTLINE + place, cut.outline)
                shelf.put(CHAPTER + place, cut.chapter)
            head = self._head(HEAD + key)
            head.user, more.listeners = (
                more.user,
                (head.reports + more.reports > 0) - head.listeners,
            )
            for counts in (head, totals):
                counts.listeners += more.listeners
                counts.reports += more.reports
                counts.plays += more.plays
                counts.skips += more.skips
            shelf.put(HEAD + key, _encode(head) if head.reports else None)
            state.cache.drop(head.user)
            if (user := state.people.ids.get(head.user)) is not None:
                pasts[user] = HAS_PAST if head.reports else NO_PAST
        shelf.put(TOTALS, _encode(totals))
        self.version += 1

    def erase(self, name: str) -> bool:
        """Delete a listener's past, if there is one."""
        head, key = self.head_of(name), listener_key(name)
        if head.reports:
            less = Head(name, 0, -head.reports, -head.plays, -head.skips)
            self.write([(key, less, [place[1:] for place, _ in self.shelf.of(OUTLINE, key)], ())])
        return head.reports > 0

    def forget(self, name: str) -> bool:
        """The same, and have the store purge it from its files."""
        key = listener_key(name)
        if self.outbox is not None:
            self.outbox.append((key, None))
        if had_past := self.erase(name):
            self.shelf.mark_for_purge(key, key + END)
        return had_past

    def releasing(self, shard: int) -> Steps:
        """Delete the pasts of a shard's listeners."""
        low, high = keys_of(shard, self.shards)
        for names in in_groups(list(self.names(low, high)), lambda name: 1, _ERASED_AT_ONCE):
            for name in names:
                self.erase(name)
            self.shelf.mark_for_purge(low, high)
            yield

    def adopting(self, chapters: Iterable[bytes]) -> Steps:
        """Add chapters from elsewhere, in any order and any number of times."""
        from state.past.merging import adopting

        return adopting(self._state, chapters)

    def surviving(self, stored: bytes) -> bytes | None:
        """A chapter without the plays that a `forget` covers."""
        return chapter.without(stored, self._state.ledger.erases)
