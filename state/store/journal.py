"""What the journal holds: batches with their arrivals, and the sizes of slices of ageing."""

import msgspec

from state.facts.batch import Batch, pack, unpack
from state.facts.stamps import OLDEST, Arrival
from state.store import format_1


class _Entry(msgspec.Struct):
    arrival: Arrival
    batch: msgspec.Raw


# Format 1 has a bare list.
_decode = msgspec.msgpack.Decoder(_Entry | int | list[msgspec.Raw]).decode


def pack_entry(batch: Batch, arrival: Arrival) -> bytes:
    return msgspec.msgpack.encode(_Entry(arrival, msgspec.Raw(pack(batch))))


def pack_ageing(plays: int) -> bytes:
    return msgspec.msgpack.encode(plays)


def unpack_entry(block: bytes) -> tuple[Batch, Arrival] | int:
    entry = _decode(block)
    if isinstance(entry, int):
        return entry
    if isinstance(entry, _Entry):
        return unpack(bytes(entry.batch)), entry.arrival
    return format_1.unpack(block), OLDEST
