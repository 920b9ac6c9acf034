"""An engine whose state survives the process."""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from msgspec import Raw, msgpack

from scoring.engine import Applied, Engine
from scoring.settings import EngineSettings
from state.digest import digest
from state.errors import DamagedSnapshot, SettingsChanged
from state.facts.batch import Batch
from state.facts.stamps import Arrival
from state.state import AT_ONCE
from state.steps import Job, Result, Steps, finish, paced
from state.store.backup import write_backup
from state.store.errors import Damaged, StoreError, WrongFeed
from state.store.journal import pack_entry, unpack_entry
from state.store.manifest import Block, Checkpoint, Feed, Manifest
from state.store.schedule import Schedule
from state.store.snapshot import Snapshot, is_current, room_for
from state.store.store import Store
from topics.errors import SegueError
from topics.positions import LogPosition


class DurableEngine:
    """An engine and its store, for one thread. Without a folder, nothing is kept.

    With `fed_by` None, any store opens, and direct writes to one that Kafka feeds are refused when
    they are made. With `settings` None, the tables keep the store's settings. `read_only` and
    `rebuild` need a store that exists.
    """

    def __init__(
        self,
        folder: Path | None,
        settings: EngineSettings | None = None,
        fed_by: Feed | None = None,
        *,
        read_only: bool = False,
        rebuild: bool = False,
    ) -> None:
        self._fed_by: Feed = fed_by or "direct"
        self._read_only = read_only
        self._queue: list[bytes] = []
        self._schedule = Schedule()
        self._job: Job | None = None
        self._refusal: str | None = None
        self._store: Store | None = None
        self.position: LogPosition | None = None
        self._applied_position: LogPosition | None = None
        if folder is None:
            self.engine = Engine(settings or EngineSettings())
            return
        new_tables = None if read_only or rebuild else (settings or EngineSettings()).tables
        self._store = store = Store(folder, new_tables, read_only)
        try:
            if fed_by is not None:
                self._check_feed()
            self._load(store, settings or EngineSettings(tables=store.manifest.tables), rebuild)
        except BaseException:
            store.close()
            raise

    def _load(self, store: Store, settings: EngineSettings, rebuild: bool) -> None:
        manifest = store.manifest
        if settings.tables != manifest.tables and not rebuild:
            raise SettingsChanged(
                f"the tables in {store.folder} were made with {manifest.tables}."
                " Use those settings, or run `segue rebuild` with the new ones"
            )
        load = Engine.rebuild if rebuild else Engine.restore
        has_tables = manifest.checkpoint.blocks > 0
        try:
            self.engine = load(settings, store.blocks()) if has_tables else Engine(settings)
        except DamagedSnapshot as problem:
            raise Damaged(store.folder, problem) from None
        for packed in store.journal():
            batch, arrival = unpack_entry(packed)
            self.engine.apply(batch, arrival)
            self._schedule.note(batch, len(packed))
        self.position = msgpack.decode(manifest.position, type=LogPosition | None)
        self._applied_position = self.position
        if not self._read_only:
            migrated = has_tables and not is_current(next(store.blocks()))
            finish(self.checkpoint() if rebuild or migrated else store.tidy())

    def _check_feed(self) -> None:
        if self._store is None or self._store.manifest.fed_by in (None, self._fed_by):
            return
        if self._fed_by == "direct":
            raise WrongFeed(
                f"Kafka feeds {self._store.folder}, so it takes facts only from the log."
                " Use --broker, or another folder"
            )
        raise WrongFeed(
            f"{self._store.folder} holds plays that did not come from Kafka. Use another folder,"
            " and move the plays with `segue export` and `segue import --broker`"
        )

    def check_open(self) -> None:
        if self._refusal is not None:
            raise StoreError(self._refusal)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After a write that broke off, memory may differ from the journal and is never saved."""
        self.check_open()
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException as error:
            cause = str(error) if isinstance(error, SegueError) else repr(error)
            self._refusal = f"an earlier write failed, so the store must be opened again: {cause}"
            raise

    def apply(self, batch: Batch, position: LogPosition | None = None) -> Applied:
        """Apply a batch in memory, and queue it for the next `commit`."""
        return finish(self.applying(batch, position, None, AT_ONCE))

    def applying(
        self, batch: Batch, position: LogPosition | None, arrival: Arrival | None, step: int
    ) -> Job[Applied]:
        """`apply` in steps, as `State.applying`. By default the batch arrives now."""
        arrival = arrival or Arrival([time.time_ns() // 1_000_000])
        if self._read_only:
            raise StoreError("the store was opened read-only")
        self._check_feed()
        with self._writing():
            applied = yield from self.engine.applying(batch, arrival, step)
            if self._store is not None and batch:
                self._queue.append(pack_entry(batch, arrival))
                self._schedule.note(batch, len(self._queue[-1]))
            self._applied_position = position or self._applied_position
            return applied

    def commit(self) -> None:
        """Make what was applied durable, atomically with its position."""
        if self.write():
            self.sync()

    def write(self) -> bool:
        """The quick half of `commit`, which survives `kill -9`. Returns whether it wrote."""
        with self._writing():
            moved = self._applied_position != self.position
            store = self._store if self._queue or moved else None
            if store is not None:
                store.append(self._queue, self._fed_by, msgpack.encode(self._applied_position))
                self._queue.clear()
            self.position = self._applied_position
            return store is not None

    def sync(self) -> None:
        """The half that waits for the disk. Another thread may call it."""
        with self._writing():
            if self._store is not None:
                self._store.sync()

    @property
    def checkpoint_age(self) -> float:
        """Seconds since the state that the checkpoint holds, or since the store was made."""
        if self._store is None:
            return 0.0
        return max(0.0, time.time() - self._store.manifest.checkpoint.written_at)

    @property
    def erasure_pending(self) -> bool:
        """Whether the folder still holds a forgotten user, until the next checkpoint."""
        return self._schedule.forgets > 0

    def checkpoint_due(self, behind: bool = False) -> bool:
        if self._store is None or self._read_only or self._job is not None:
            return False
        size = self._store.manifest.checkpoint.size
        return self._schedule.is_due(size, self.checkpoint_age, behind)

    def checkpoint(self) -> Steps:
        """Write the state in steps of about 1 ms. `apply` and `commit` may run between them."""
        if self._store is not None:
            yield from self._in_turn(self._checkpoint_steps(self._store))

    def _checkpoint_steps(self, store: Store) -> Steps:
        def snapshot() -> Job[AbstractContextManager[Iterable[Block]]]:
            frozen = yield from self._snapshot()
            self._schedule.begin()
            return frozen

        with self._writing():
            yield from store.checkpoint(snapshot(), self.engine.settings.tables)
        self._schedule.end()

    def backup(self, path: Path) -> Steps:
        """Write the state to a new file, in steps like a checkpoint's."""
        return self._in_turn(self._backup_steps(Path(path)))

    def _backup_steps(self, path: Path) -> Steps:
        with (yield from self._snapshot()) as blocks:
            manifest = Manifest(
                tables=self.engine.settings.tables,
                checkpoint=Checkpoint(written_at=time.time()),
                fed_by=self._store.manifest.fed_by if self._store else self._fed_by,
                position=Raw(msgpack.encode(self.position)),
            )
            yield from write_backup(path, manifest, blocks)

    def digest(self) -> Job[str]:
        """The state's digest at one moment, in steps like a checkpoint's."""

        def steps() -> Job[str]:
            with (yield from self._snapshot()) as frozen:
                return (yield from digest(frozen.contents))

        return self._in_turn(steps())

    def _snapshot(self) -> Job[Snapshot]:
        """Between two batches, and with the journal up to it."""
        room = yield from room_for(self.engine.state)
        yield from self.engine.state.settled()
        self.write()
        return self.engine.snapshot(room)

    def _in_turn(self, steps: Job[Result]) -> Job[Result]:
        """The engine gives one snapshot at a time."""
        while self._job is not None:
            yield
        self.check_open()
        self._job = job = paced(steps)
        try:
            while True:
                next(job)
                yield
                self.check_open()
        except StopIteration as end:
            return end.value
        finally:
            job.close()
            if self._job is job:
                self._job = None

    def close(self) -> None:
        """Commit, checkpoint if the journal holds anything, and free the folder."""
        try:
            if self._job is not None:
                self._job.close()
                self._job = None
            if self._refusal is None and not self._read_only:
                self.commit()
                if self._schedule.tail and not self.engine.state.busy:
                    finish(self.checkpoint())
        finally:
            self._refusal = "the store is closed"
            if self._store is not None:
                self._store.close()
