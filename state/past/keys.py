"""Where a listener's past is kept. Keys are hashes, since stores copy keys into their own files."""

from hashlib import blake2b

import numpy as np

KEY_BYTES = 16


def listener_key(name: str) -> bytes:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=KEY_BYTES).digest()


def place_of(key: bytes) -> int:
    return int.from_bytes(key[:4])


def shard_of(key: bytes, shards: int) -> int:
    """A shard is a range of keys, so a store's order suits any number of shards."""
    return place_of(key) * shards >> 32


def shards_at(places: np.ndarray, shards: int) -> np.ndarray:
    """`shard_of` the keys that have these places."""
    return places.astype(np.int64) * shards >> 32


def keys_of(shard: int, shards: int) -> tuple[bytes, bytes]:
    """A shard's keys are at least the first of these, and below the second."""
    first, stop = (-(-it * 2**32 // shards) for it in (shard, shard + 1))
    return first.to_bytes(4), stop.to_bytes(4) if stop < 2**32 else b"\xff" * 2 * KEY_BYTES
