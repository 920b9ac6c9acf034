"""A closed answer as a reply's tracks. A kernel writes their msgpack, and msgspec reads it."""

from typing import Any

import numpy as np
from msgspec.msgpack import Decoder, encode

from scoring.request.query import Query
from state.facts.packing import NIL, string_at
from state.facts.texts import ARRAY_32, prefetch_text, text_of
from state.hashing import mix
from state.kernel import copy_bytes, kernel, prefetch_all
from state.tables import TRACKS, Tables
from topics.requests import Recommendation

# The score, and then a track's details.
_FIELD_COUNT = 7
_KEYS = np.frombuffer(
    b"".join(map(encode, Recommendation.__struct_fields__[:_FIELD_COUNT])), np.uint8
)
_MAP, _FLOAT_64, _REQUIRED = 0x80, 0xCB, 4
_decode = Decoder(list[Recommendation | None]).decode


@kernel
def _write(tables: Tables, query: Query, count: int, makings: bytes) -> tuple[int, int]:
    """Returns the size or, negated, the room that it needs. And a hash of it with its makings."""
    tracks, out, room, hashed = query.tracks[:count], query.listing, 5, 0
    for byte in makings:
        hashed = mix(hashed, byte)
    for track in tracks:
        prefetch_text(tables, TRACKS, track)
    for track in tracks:
        text = text_of(tables, TRACKS, track)
        prefetch_all(text[:256])
        room, hashed = (
            room + len(text) + len(_KEYS) + 10,
            mix(hashed, tables.tracks[track].tiebreak),
        )
    if room > len(out):
        return -room, hashed
    out[0], size = ARRAY_32, 5
    for at in range(4):
        out[4 - at] = count >> 8 * at
    for place, track in enumerate(tracks):
        text, head = text_of(tables, TRACKS, track), size
        if not len(text):
            out[size], size = NIL, size + 1
            continue
        key = string_at(_KEYS, 0)[1]
        size = copy_bytes(out, size + 1, _KEYS[:key])
        out[head], out[size], bits = (
            _MAP + 1,
            _FLOAT_64,
            np.float64(query.scores[place]).view(np.int64),
        )
        for at in range(8):
            out[size + 8 - at] = bits >> 8 * at
        size, start = size + 9, 1
        for field in range(1, _FIELD_COUNT):
            next_key, stop = string_at(_KEYS, key)[1], string_at(text, start)[1]
            if field < _REQUIRED or text[start] != NIL:
                size = copy_bytes(out, copy_bytes(out, size, _KEYS[key:next_key]), text[start:stop])
                out[head] += 1
            key, start = next_key, stop
    return size, hashed


class Lister:
    def __init__(self, tables: Tables, query: Query) -> None:
        self._tables, self._query, self._bytes = tables, query, memoryview(b"")

    def tracks(self, count: int, makings: bytes) -> tuple[list[Any], int]:
        """With None for one that is lent, and a hash of their ids and of what made the list."""
        size, hashed = _write(self._tables, self._query, count, makings)
        if size < 0:
            self._query.extend("listing", -2 * size)
            self._bytes = self._query.listing.data
            return self.tracks(count, makings)
        return _decode(self._bytes[:size]), hashed
