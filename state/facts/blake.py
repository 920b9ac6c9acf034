"""`stable_hash` of many texts at once: BLAKE2b (RFC 7693), several times as fast as from Python."""

from typing import Any

import msgspec
import numpy as np

from state.facts.batch import Mention
from state.facts.packing import MENTION_FIELDS, SHORT_ARRAY, after_fields, string_at
from state.kernel import copy_bytes, kernel, routine

pack = msgspec.msgpack.Encoder().encode
_BLOCK = 128
_IV = np.frombuffer(
    bytes.fromhex(
        "6a09e667f3bcc908 bb67ae8584caa73b 3c6ef372fe94f82b a54ff53a5f1d36f1"
        "510e527fade682d1 9b05688c2b3e6c1f 1f83d9abfb41bd6b 5be0cd19137e2179"
    ),
    ">u8",
).astype(np.uint64)
# No key, and a digest of 8 bytes.
_START = _IV ^ np.array([0x01010008, 0, 0, 0, 0, 0, 0, 0], np.uint64)
_ORDERS = [
    "0123456789abcdef",
    "ea489fd61c02b753",
    "b8c052fdae367194",
    "7931dcbe265a40f8",
    "905724afe1bc683d",
    "2c6a0b834d75fe19",
    "c51fed4a0763928b",
    "db7ec13950f4862a",
    "6fe9b308c2d714a5",
    "a2847615fb9e3cd0",
]
_SIGMA = np.array([[int(it, 16) for it in _ORDERS[turn % 10]] for turn in range(12)], np.uint8)


@routine
def _compress(h: np.ndarray, words: np.ndarray, done: int, is_last: bool) -> None:
    def rotated(word: Any, bits: int) -> Any:
        return word >> np.uint64(bits) | word << np.uint64(64 - bits)

    def mixed(a: Any, b: Any, c: Any, d: Any, turn: int, at: int) -> Any:
        a += words[_SIGMA[turn, at]] + b
        d = rotated(d ^ a, 32)
        c += d
        b = rotated(b ^ c, 24)
        a += words[_SIGMA[turn, at + 1]] + b
        d = rotated(d ^ a, 16)
        c += d
        return a, rotated(b ^ c, 63), c, d

    a0, a1, a2, a3, b0, b1, b2, b3 = h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7]
    c0, c1, c2, c3, d1, d3 = _IV[0], _IV[1], _IV[2], _IV[3], _IV[5], _IV[7]
    d0, d2 = _IV[4] ^ np.uint64(done), ~_IV[6] if is_last else _IV[6]
    for turn in range(12):
        a0, b0, c0, d0 = mixed(a0, b0, c0, d0, turn, 0)
        a1, b1, c1, d1 = mixed(a1, b1, c1, d1, turn, 2)
        a2, b2, c2, d2 = mixed(a2, b2, c2, d2, turn, 4)
        a3, b3, c3, d3 = mixed(a3, b3, c3, d3, turn, 6)
        a0, b1, c2, d3 = mixed(a0, b1, c2, d3, turn, 8)
        a1, b2, c3, d0 = mixed(a1, b2, c3, d0, turn, 10)
        a2, b3, c0, d1 = mixed(a2, b3, c0, d1, turn, 12)
        a3, b0, c1, d2 = mixed(a3, b0, c1, d2, turn, 14)
    for at, word in enumerate(
        (a0 ^ c0, a1 ^ c1, a2 ^ c2, a3 ^ c3, b0 ^ d0, b1 ^ d1, b2 ^ d2, b3 ^ d3)
    ):
        h[at] ^= word


@kernel
def hash_all(data: np.ndarray, hashes: np.ndarray) -> None:
    """`data` is a msgpack array. Of a string, the text is hashed, and of a mention, all of it."""
    space = np.empty(24, np.uint64)
    h, words = space[:8], space[8:]
    block, digest = words.view(np.uint8), h.view(np.uint8)
    stop = 1 if len(hashes) < 1 << 4 else 3 if len(hashes) < 1 << 16 else 5
    for at in range(len(hashes)):
        if data[stop] == SHORT_ARRAY + MENTION_FIELDS:
            start, stop = stop, after_fields(data, stop, MENTION_FIELDS)
        else:
            start, stop = string_at(data, stop)
        for place in range(8):
            h[place] = _START[place]
        for first in range(start, max(start + 1, stop), _BLOCK):
            end = min(stop, first + _BLOCK)
            words[:] = 0
            copy_bytes(block, 0, data[first:end])
            _compress(h, words, end - start, end == stop)
        value = 0
        for place in range(7):
            value = value << 8 | digest[place]
        hashes[at] = value << 7 | digest[7] >> 1


def stable_hashes(values: list[str] | list[Mention]) -> np.ndarray:
    hashes = np.empty(len(values), np.int64)
    hash_all(np.frombuffer(pack(values), np.uint8), hashes)
    return hashes
