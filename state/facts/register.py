"""The tracks, artists, mentions or tagsets that exist: their ids, and what is stored for each."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from state.facts import lookup
from state.facts.packing import gather
from state.facts.pool import Pool
from state.facts.texts import joined, pages_for, put_text
from state.kernel import Array, kernel
from state.tables import ARTISTS, MENTIONS, NONE, TAGSETS, TRACKS, Tables

_KINDS = {TRACKS: "tracks", ARTISTS: "artists", MENTIONS: "mentions", TAGSETS: "tagsets"}
_WRITE, _ENTER, _LEAVE = range(3)
_NO_TEXTS = joined([])
encode = msgspec.msgpack.Encoder().encode


@kernel
def _change(
    tables: Tables, register: int, how: int, items: np.ndarray, data: np.ndarray, sizes: np.ndarray
) -> None:
    start = 0
    for at, item in enumerate(items):
        if how == _ENTER:
            lookup.enter(tables, register, item)
            continue
        if how == _LEAVE:
            lookup.leave(tables, register, item)
        stop = start + (sizes[at] if how == _WRITE else 0)
        put_text(tables, register, item, data[start:stop])
        start = stop


def distinct_places(keys: np.ndarray, among: np.ndarray) -> list[int]:
    """The first place of each key that a mask lets through, in order."""
    places = np.flatnonzero(among)[::-1]
    return sorted(dict(zip(keys[places].tolist(), places.tolist(), strict=True)).values())


class Register(Pool):
    """An id that is only taken has no key, and nothing finds it."""

    def __init__(self, tables: Tables, register: int, value: Any) -> None:
        super().__init__(tables, _KINDS[register])
        self._register = register
        self._decode = msgspec.msgpack.Decoder(list[value | None]).decode

    def __len__(self) -> int:
        return self._tables.lookup_counts.item(self._register)

    def reindex(self) -> None:
        self.keep_only(lookup.items_in(self._tables.lookups[self._register]))

    def find(self, key: int) -> int:
        return lookup.find(self._tables, self._register, key)

    def find_all(self, keys: np.ndarray) -> tuple[np.ndarray, int]:
        """Each key's id or NONE, and how many are NONE."""
        ids = np.empty(len(keys), np.int64)
        return ids, lookup.find_all(self._tables, self._register, keys, ids)

    def intern(self, keys: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Each key's id, and the first place of each key that is new."""
        ids, missing = self.find_all(keys)
        if not missing:
            return ids, []
        self.add(keys[firsts := distinct_places(keys, ids == NONE)])
        return self.find_all(keys)[0], firsts

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The ids of new keys, which all differ."""
        ids = self.take(len(keys))
        getattr(self._tables, self._kind)["tiebreak"][ids] = keys
        _change(self._tables, self._register, _ENTER, ids, *_NO_TEXTS)
        return ids

    def remove(self, ids: np.ndarray) -> None:
        _change(self._tables, self._register, _LEAVE, ids, *_NO_TEXTS)
        self.give(ids)

    def read(self, ids: Array[int] | Iterable[int]) -> list[Any]:
        """None where nothing is stored."""
        ids = np.ascontiguousarray(ids, np.int64)
        return self._decode(gather(self._tables, self._register, ids, False))

    def write(self, ids: np.ndarray, values: Iterable[object]) -> None:
        _change(self._tables, self._register, _WRITE, ids, *joined(list(map(encode, values))))

    def take(self, count: int) -> np.ndarray:
        ids = super().take(count)
        self._tables.extend("pages", pages_for(self._tables.length(self._kind)))
        return ids
