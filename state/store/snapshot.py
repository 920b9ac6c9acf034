"""The state at one moment, as blocks of bytes, while plays go on changing it."""

from collections.abc import Generator, Iterable, Iterator
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from state.facts.batch import Mention
from state.facts.catalogue import Details
from state.facts.ledger import Rivals, Tombstone, Version
from state.runtime import rows
from state.runtime.table import HEAD, Rows
from state.settings import TableSettings
from state.state import State
from state.store import format_1
from state.store.folder import FORMAT
from state.tables import Tables
from topics.messages import PlayingNow, Playlist, Tagging, Track

Block = tuple[str, bytes]

BLOCK_BYTES = 256 * 1024
_ALIGNMENT = 64
_NAMES_IN_BLOCK = 2000
# The Python part of the state: where each list or dict is, and the type of its items.
_NAMES: dict[str, Any] = {
    "catalogue.spellings.mentions": Mention | None,
    "catalogue.details": Details | None,
    "catalogue.artists": str | None,
    "catalogue.region_sets": tuple[tuple[str, ...], int],
    "catalogue.declarations": tuple[str, Track],
    "catalogue.taggings": tuple[str, Tagging],
    "catalogue.from_listeners": tuple[int, int],
    "catalogue.tagsets.ids": tuple[str, int],
    "catalogue.tagsets.tag_ids": tuple[str, int],
    "people.names": str | None,
    "people.playlists": tuple[str, tuple[int, int]],
    "people.follows": tuple[str, frozenset[str]],
    "people.playing_now": tuple[str, PlayingNow],
    "people.sources": str | None,
    "ledger.clocks": tuple[int, int],
    "ledger.tombstones": tuple[int, Tombstone],
    "ledger.declared": tuple[str, int],
    "ledger.tagged": tuple[str, int],
    "ledger.available": tuple[str, Rivals[bool]],
    "ledger.regions": tuple[str, Rivals[list[str]]],
    "ledger.follows": tuple[int, Rivals[bool]],
    "ledger.playlists": tuple[int, tuple[Version, ...]],
    "ledger.parts": tuple[tuple[str, int], tuple[int, Playlist]],
    "ledger.playing": tuple[str, tuple[tuple[int, PlayingNow], ...]],
    "ledger.entries": tuple[int, int],
}


class _Header(msgspec.Struct):
    settings: TableSettings
    lengths: dict[str, int]
    format: int = 1


class Contents(NamedTuple):
    """The Python part of a state, and its tables: a `Rows` field as its heads."""

    names: dict[str, Any]
    arrays: dict[str, np.ndarray]


def contents_of(state: State) -> Contents:
    """Not a copy: it holds only until the next change."""
    tables = state.tables
    return Contents(
        {name: attrgetter(name)(state) for name in _NAMES},
        {name: tables.buffers[name][: tables.length(it.per)] for name, it in tables.fields.items()},
    )


def room_for(state: State) -> Generator[None, None, np.ndarray]:
    """Memory for a snapshot's columns, touched in steps: a first touch costs more than a copy."""
    tables = state.tables
    size = sum(
        tables.length(it.per) * it.dtype.itemsize + _ALIGNMENT for it in tables.fields.values()
    )
    room = np.empty(size + size // 64, np.uint8)
    for start in range(0, len(room), BLOCK_BYTES):
        room[start : start + BLOCK_BYTES] = 0
        yield
    return room


class Snapshot:
    """Columns are copied at once. A row is copied only when a play is about to change it."""

    def __init__(self, state: State, room: np.ndarray | None = None) -> None:
        self._state, tables, live = state, state.tables, contents_of(state)
        lengths = {kind: tables.length(kind) for kind in tables.kinds}
        self._header = _Header(state.settings, lengths, FORMAT)
        self._names = {name: values.copy() for name, values in live.names.items()}
        self._arrays: dict[str, np.ndarray] = {}
        for name, array in live.arrays.items():
            if room is None or len(room) < array.nbytes:
                room = np.empty(array.nbytes, np.uint8)
            copy, room = room[: array.nbytes], room[array.nbytes + -array.nbytes % _ALIGNMENT :]
            if isinstance(tables.fields[name], Rows):
                rows.share(array, copy.view(HEAD))
            else:
                copy[:] = array.view(np.uint8)
            self._arrays[name] = copy.view(array.dtype)
        self.contents = Contents(self._names, self._arrays)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        arrays, self._arrays = self._arrays, {}
        for name, frozen in arrays.items():
            if frozen.dtype == HEAD:
                rows.unshare(self._state.tables.buffers[name], frozen)

    def __iter__(self) -> Iterator[Block]:
        for name, blocks in self._parts():
            for number, block in enumerate(blocks):
                yield f"{name}/{number}", block
                if not self._arrays:
                    raise ValueError("the snapshot is closed")

    def _parts(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        yield "header", [msgspec.msgpack.encode(self._header)]
        for name, values in self._names.items():
            yield name, _name_blocks(iter(values.items() if isinstance(values, dict) else values))
        for name, array in self._arrays.items():
            if array.dtype == HEAD:
                yield f"{name}:sizes", _array_blocks(array["size"].copy().view(np.uint8))
                yield name, _row_blocks(array, Tables.fields[name].item.itemsize)
            else:
                yield name, _array_blocks(array.view(np.uint8))


def _name_blocks(values: Iterator[object]) -> Iterator[bytes]:
    while some := list(islice(values, _NAMES_IN_BLOCK)):
        yield msgspec.msgpack.encode(some)


def _array_blocks(array: np.ndarray) -> Iterator[bytes]:
    for start in range(0, len(array), BLOCK_BYTES):
        yield array[start : start + BLOCK_BYTES].tobytes()


def _row_blocks(heads: np.ndarray, itemsize: int) -> Iterator[bytes]:
    buffer, row, offset = np.empty(BLOCK_BYTES, np.uint8), 0, 0
    while row < len(heads):
        address = buffer.ctypes.data
        row, offset, size = rows.transfer(heads, itemsize, row, offset, address, len(buffer), False)
        if size:
            yield buffer[:size].tobytes()


def is_current(header: Block) -> bool:
    """Whether a snapshot's first block is of this format. Restoring another migrates it."""
    return msgspec.msgpack.decode(header[1], type=_Header).format == FORMAT


def restore(blocks: Iterable[Block]) -> State:
    """The state that a snapshot's blocks hold, with the settings that it had."""
    blocks = iter(blocks)
    header = msgspec.msgpack.decode(next(blocks)[1], type=_Header)
    if header.format == 1:
        return format_1.migrate(header.settings, blocks)
    state = State(header.settings)
    for kind, length in header.lengths.items():
        # Untouched room is free, and spares the first new track or user a copy of every column.
        state.tables.reserve(kind, length if kind == "one" else 2 * length)
        state.tables.extend(kind, length)
    for name, group in groupby(blocks, lambda block: block[0].rpartition("/")[0]):
        values = (value for _, value in group)
        if name in _NAMES:
            target, decoder = attrgetter(name)(state), msgspec.msgpack.Decoder(list[_NAMES[name]])  # type: ignore[valid-type]
            for value in values:
                (target.update if isinstance(target, dict) else target.extend)(
                    decoder.decode(value)
                )
        else:
            _restore_field(state.tables, name, values)
    state.catalogue.reindex()
    state.people.reindex()
    return state


def _restore_field(tables: Tables, key: str, values: Iterable[bytes]) -> None:
    name, _, part = key.partition(":")
    field = tables.fields[name]
    array = tables.buffers[name][: tables.length(field.per)]
    if part == "sizes":
        array["size"] = np.frombuffer(b"".join(values), np.int32)
        rows.allocate(array, field.item.itemsize)
    elif isinstance(field, Rows):
        row = offset = 0
        for value in values:
            address, size = np.frombuffer(value, np.uint8).ctypes.data, len(value)
            row, offset, _ = rows.transfer(
                array, field.item.itemsize, row, offset, address, size, True
            )
    else:
        array.view(np.uint8)[:] = np.frombuffer(b"".join(values), np.uint8)
