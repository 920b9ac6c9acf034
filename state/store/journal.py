"""A batch with its arrival, as the journal holds it."""

import msgspec

from state.facts.batch import Batch, pack, unpack
from state.facts.stamps import OLDEST, Arrival
from state.store import format_1


class _Entry(msgspec.Struct):
    arrival: Arrival
    batch: msgspec.Raw


# Format 1 has a bare list.
_decode = msgspec.msgpack.Decoder(_Entry | list[msgspec.Raw]).decode


def pack_entry(batch: Batch, arrival: Arrival) -> bytes:
    return msgspec.msgpack.encode(_Entry(arrival, msgspec.Raw(pack(batch))))


def unpack_entry(block: bytes) -> tuple[Batch, Arrival]:
    entry = _decode(block)
    if isinstance(entry, _Entry):
        return unpack(bytes(entry.batch)), entry.arrival
    return format_1.unpack(block), OLDEST
