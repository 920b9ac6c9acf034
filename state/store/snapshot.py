"""The state at one moment, as blocks of bytes, while plays go on changing it."""

from collections.abc import Generator, Iterable, Iterator
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from state.errors import DamagedSnapshot
from state.facts.ledger import Rivals, Tombstone, Version
from state.facts.verdicts import Word
from state.kernel import Frozen, frozen_bytes, thaw
from state.past.shelf import TO_PURGE, Entry, Shelf
from state.settings import TableSettings
from state.state import State
from state.steps import in_groups
from state.store import format_1
from state.store.folder import FORMAT
from state.store.manifest import PAST, without_past
from topics.messages import PlayingNow, Playlist

Block = tuple[str, bytes]

BLOCK_BYTES = 256 * 1024
_NAMES_IN_BLOCK = 2000
# The Python part of the state: where each list or dict is, and the type of its items.
_NAMES: dict[str, Any] = {
    "catalogue.declarations.region_sets": tuple[tuple[str, ...], int],
    "catalogue.declarations.tagsets.tag_ids": tuple[str, int],
    "catalogue.former_ids.successors": tuple[str, str],
    "people.names": str | None,
    "people.playlists": tuple[str, tuple[int, int]],
    "people.follows": tuple[str, frozenset[str]],
    "people.playing_now": tuple[str, PlayingNow],
    "people.sources": str | None,
    "ledger.clocks": tuple[int, int],
    "ledger.tombstones": tuple[int, Tombstone],
    "ledger.follows": tuple[int, Rivals[bool]],
    "ledger.playlists": tuple[int, tuple[Version, ...]],
    "ledger.parts": tuple[tuple[str, int], tuple[int, Playlist]],
    "ledger.playing": tuple[str, tuple[tuple[int, PlayingNow], ...]],
    "ledger.entries": tuple[int, int],
    "verdicts.said": tuple[int, Rivals[Word]],
}


class _Header(msgspec.Struct):
    settings: TableSettings
    lengths: dict[str, int]
    format: int = 1


class Contents(NamedTuple):
    """The Python part of a state, its tables, and the entries of its shelf."""

    names: dict[str, Any]
    tables: dict[str, Any]
    past: Iterator[Entry]


def contents_of(state: State) -> Contents:
    """Not a copy: it holds only until the next change."""
    tables = state.tables
    return Contents(
        {name: attrgetter(name)(state) for name in _NAMES},
        {name: getattr(tables, name) for name in tables.kept},
        state.past.shelf.scan(b"", TO_PURGE),
    )


def room_for(state: State) -> Generator[None, None, np.ndarray]:
    """Memory for a snapshot's columns, touched in steps: a first touch costs more than a copy."""
    size = frozen_bytes(state.tables)
    room = np.empty(size + size // 64, np.uint8)
    for start in range(0, len(room), BLOCK_BYTES):
        room[start : start + BLOCK_BYTES] = 0
        yield
    return room


class Snapshot:
    """Close it soon: until then, the first change to each row copies that row."""

    def __init__(
        self,
        state: State,
        room: np.ndarray | None = None,
        with_past: bool = True,
        undisturbed: bool = False,
    ) -> None:
        self._frozen = frozen = Frozen(state.tables, room, undisturbed)
        self._header = _Header(state.settings, frozen.lengths | {"cached": 0}, FORMAT)
        self.contents = Contents(
            {name: attrgetter(name)(state).copy() for name in _NAMES},
            {name: frozen[name] for name in state.tables.kept},
            state.past.shelf.scan(b"", TO_PURGE) if with_past else iter(()),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._frozen.close()
        # A view of the pasts keeps their old files.
        self.contents = self.contents._replace(past=iter(()))

    def __iter__(self) -> Iterator[Block]:
        for name, blocks in groupby(self._blocks(), itemgetter(0)):
            for number, (_, block) in enumerate(blocks):
                yield f"{name}/{number}", block

    def _blocks(self) -> Iterator[Block]:
        yield "header", msgspec.msgpack.encode(self._header)
        for name, values in self.contents.names.items():
            remaining = iter(values.items() if isinstance(values, dict) else values)
            # The last block of each is empty, which shows that none is missing.
            while some := list(islice(remaining, _NAMES_IN_BLOCK)):
                yield name, msgspec.msgpack.encode(some)
            yield name, b""
        yield from self._frozen.blocks(BLOCK_BYTES)
        for entries in in_groups(self.contents.past, lambda it: len(it[1]), BLOCK_BYTES):
            yield PAST, msgspec.msgpack.encode(entries)


def restore(
    blocks: Iterable[Block],
    window_plays: int = TableSettings().window_plays,
    is_alone: bool = False,
) -> State:
    """The state that a snapshot's blocks hold, with the settings that it had.

    Format 1 had no window, and gets one of `window_plays`. It `is_alone` without Kafka.
    """
    blocks = iter(blocks)
    header = msgspec.msgpack.decode(next(blocks)[1], type=_Header)
    if header.format == 1:
        return format_1.migrate(
            replace(header.settings, window_plays=window_plays), blocks, is_alone
        )
    return _restored(State(header.settings), header, blocks)


def copy_of(state: State, shelf: Shelf) -> State:
    """A state's window and catalogue, over another shelf."""
    with Snapshot(state, with_past=False, undisturbed=True) as snapshot:
        blocks = iter(snapshot)
        header = msgspec.msgpack.decode(next(blocks)[1], type=_Header)
        return _restored(State(state.settings, shelf), header, blocks)


def _restored(state: State, header: _Header, blocks: Iterator[Block]) -> State:
    tables = without_past(blocks, state.past.shelf.put)
    named = ((key.rpartition("/")[0], it) for key, it in tables)
    try:
        for name in _NAMES:
            _restore_names(state, name, named)
        thaw(state.tables, header.lengths, named)
    except ValueError as problem:
        raise DamagedSnapshot(f"the snapshot is damaged: {problem}") from None
    state.catalogue.reindex()
    state.people.reindex()
    state.verdicts.reindex()
    state.cache.reindex()
    return state


def _restore_names(state: State, wanted: str, blocks: Iterator[Block]) -> None:
    target, decoder = attrgetter(wanted)(state), msgspec.msgpack.Decoder(list[_NAMES[wanted]])  # type: ignore[valid-type]
    for name, block in blocks:
        if name != wanted:
            break
        if not block:
            return
        (target.update if isinstance(target, dict) else target.extend)(decoder.decode(block))
    raise ValueError(f"it lacks the table {wanted}")
