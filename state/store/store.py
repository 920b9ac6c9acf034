"""The journal and the checkpoint.

Generation g has two column families: `tables-g` holds a snapshot of the engine, and `journal-g`
the batches that came after it. The manifest names the current generation. Older ones are dropped
whole, which keeps one copy on disk and leaves no trace of a forgotten user. Listeners' pasts have a
family of their own, which changes in the same write as the journal.
"""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Raw, msgpack
from msgspec.structs import replace

from state.past.shelf import Change
from state.settings import TableSettings
from state.steps import Job, Steps, finish
from state.store.background import Background
from state.store.database import DEFAULT, Database, view_of
from state.store.errors import Damaged, explained
from state.store.folder import FORMAT, database_in, drafting, holds_store, locked, require_store
from state.store.manifest import PAST, Block, Checkpoint, Feed, Manifest, without_past
from state.store.pasts import StoredPasts

_MANIFEST = b"manifest"
# The count of committed batches, kept outside RocksDB. A write-ahead log that was cut short or
# deleted looks like an older healthy store, and this file is what tells them apart.
_WITNESS = "SEGUE-BATCHES"
_FLUSH_BYTES = 2 << 20


def _key(number: int) -> bytes:
    return number.to_bytes(8)


def _family(kind: str, generation: int) -> str:
    return f"{kind}-{generation}"


def _generation(family: str) -> int:
    return int(family.partition("-")[2] or 0)


def _write_tables(
    database: Database, checkpoint: Checkpoint, blocks: Iterable[Block], disk: Background
) -> Generator[None, None, Checkpoint]:
    """Keys are numbers, since RocksDB copies keys into files that outlive a generation."""
    family = _family("tables", checkpoint.generation)
    flush = partial(database.flush, family)
    count = size = flushed = 0
    for name, block in blocks:
        database.put_unlogged(family, _key(2 * count), name.encode())
        database.put_unlogged(family, _key(2 * count + 1), block)
        count, size = count + 1, size + len(block)
        if size - flushed > _FLUSH_BYTES:
            flushed = size
            yield from disk.start(flush)
        yield
    yield from disk.run(flush)
    return replace(checkpoint, blocks=count, size=size)


def create(folder: Path, manifest: Manifest, blocks: Iterable[Block] = ()) -> None:
    """Make a store in a locked folder."""
    with (
        explained(folder),
        drafting(folder) as draft,
        closing(Database(draft, create=True)) as database,
        Background() as disk,
    ):
        for kind in ("tables", "journal"):
            database.create(_family(kind, manifest.checkpoint.generation))

        database.create(PAST)

        def steps() -> Steps:
            tables = without_past(blocks, partial(database.put_unlogged, PAST))
            checkpoint = yield from _write_tables(database, manifest.checkpoint, tables, disk)
            database.flush(PAST)
            whole = replace(manifest, checkpoint=checkpoint)
            database.write({DEFAULT: [(_MANIFEST, msgpack.encode(whole))]})
            database.sync()

        finish(steps())
        (draft / _WITNESS).write_bytes(_key(manifest.batches))


class Store:
    """An open data folder. Given `tables`, a missing store is created with those settings."""

    def __init__(self, folder: Path, tables: TableSettings | None, read_only: bool = False) -> None:
        self.folder = folder
        with explained(folder), ExitStack() as stack:
            if tables is None:
                require_store(folder, writing=not read_only)
            stack.enter_context(locked(folder, shared=read_only))
            if tables is not None and not holds_store(folder):
                empty = Checkpoint(written_at=time.time())
                create(folder, Manifest(format=FORMAT, tables=tables, checkpoint=empty))
            path = database_in(folder, writing=not read_only)
            try:
                self._witness = os.open(path / _WITNESS, os.O_RDONLY if read_only else os.O_RDWR)
            except FileNotFoundError:
                raise Damaged(folder, f"{_WITNESS} is missing") from None
            stack.callback(os.close, self._witness)
            if read_only:
                path = stack.enter_context(view_of(path))
            self._database = stack.enter_context(closing(Database(path, read_only=read_only)))
            self.manifest = self._read_manifest()
            self._journal = self._journals()[-1]
            if not read_only and PAST not in self._database.families:
                self._database.create(PAST)
            self.past = StoredPasts(self._database, folder)
            self._resources = stack.pop_all()

    def _read_manifest(self) -> Manifest:
        try:
            manifest = msgpack.decode(self._database.get(DEFAULT, _MANIFEST) or b"", type=Manifest)
        except DecodeError:
            raise Damaged(self.folder, "its manifest is missing or unreadable") from None
        lost = int.from_bytes(os.pread(self._witness, 8, 0)) - manifest.batches
        if lost > 0:
            raise Damaged(self.folder, f"the last {lost:,} batches of its journal are missing")
        if _family("journal", manifest.checkpoint.generation) not in self._database.families:
            raise Damaged(self.folder, "its journal is missing")
        if manifest.format > 1 and PAST not in self._database.families:
            raise Damaged(self.folder, "its listeners' pasts are missing")
        return manifest

    def _journals(self) -> list[str]:
        """The current journal, then those that unfinished checkpoints began."""
        journals = (name for name in self._database.families if name.startswith("journal"))
        current = self.manifest.checkpoint.generation
        return sorted((name for name in journals if _generation(name) >= current), key=_generation)

    def blocks(self) -> Iterator[Block]:
        checkpoint = self.manifest.checkpoint
        family = _family("tables", checkpoint.generation)
        with explained(self.folder):
            for number in range(checkpoint.blocks):
                name, block = (self._database.get(family, _key(2 * number + i)) for i in (0, 1))
                if name is None or block is None:
                    raise Damaged(self.folder, f"block {number:,} of its checkpoint is missing")
                yield name.decode(), block

    def journal(self) -> Iterator[bytes]:
        """The packed batches since the checkpoint."""
        number = self.manifest.checkpoint.batches
        with explained(self.folder):
            for family in self._journals():
                while (packed := self._database.get(family, _key(number))) is not None:
                    yield packed
                    number += 1
        if number != self.manifest.batches:
            raise Damaged(self.folder, f"batch {number:,} of its journal is missing")

    def append(
        self, packed: Sequence[bytes], past: list[Change], fed_by: Feed, position: bytes
    ) -> None:
        """Add entries to the journal, atomically with their changes to pasts and the position."""
        first = self.manifest.batches
        entries = [(_key(first + i), batch) for i, batch in enumerate(packed)]
        with explained(self.folder):
            self._write(
                {self._journal: entries, PAST: past},
                batches=first + len(packed),
                fed_by=fed_by,
                position=Raw(position),
            )

    def sync(self) -> None:
        """Wait for the disk to hold what was appended. Another thread may call this."""
        batches = self.manifest.batches
        with explained(self.folder):
            self._database.sync()
            os.pwrite(self._witness, _key(batches), 0)

    def _write(self, entries: dict[str, Any], **changes: object) -> None:
        manifest = replace(self.manifest, **changes)
        self._database.write(entries | {DEFAULT: [(_MANIFEST, msgpack.encode(manifest))]})
        self.manifest = manifest

    def checkpoint(
        self,
        snapshot: Job[AbstractContextManager[Iterable[Block]]],
        tables: TableSettings,
        past: Callable[[], list[Change]] = list,
    ) -> Steps:
        """Start a generation. `snapshot` must give the state after all that has been appended.

        `past` gives the changes to the pasts that came with these tables, and not from a batch.
        """
        database = self._database
        generation = 1 + max(_generation(name) for name in database.families)
        with explained(self.folder), Background() as disk:
            for kind in ("tables", "journal"):
                database.create(_family(kind, generation))
                yield
            with (yield from snapshot) as blocks:
                self._journal = _family("journal", generation)
                begun = Checkpoint(
                    generation=generation, batches=self.manifest.batches, written_at=time.time()
                )
                checkpoint = yield from _write_tables(database, begun, blocks, disk)
            self._write({PAST: past()}, checkpoint=checkpoint, tables=tables, format=FORMAT)
            yield from disk.run(self.sync)
        yield from self.tidy()

    def tidy(self) -> Steps:
        """Drop what the manifest no longer needs."""
        database = self._database
        needed = [
            DEFAULT,
            PAST,
            _family("tables", self.manifest.checkpoint.generation),
            *self._journals(),
        ]
        with explained(self.folder), Background() as disk:
            for family in [name for name in database.families if name not in needed]:
                yield
                database.drop(family)
            # The write-ahead log keeps dropped batches until every family in it is flushed.
            for family in needed:
                yield from disk.run(partial(database.flush, family))
            yield from self.past.purging(disk)

    def close(self) -> None:
        self._resources.close()
