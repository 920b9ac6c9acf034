"""An engine whose state survives the process."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from msgspec import Raw, msgpack
from msgspec.structs import replace

from scoring.engine import Applied, Engine
from scoring.settings import EngineSettings
from state.digest import digest
from state.errors import DamagedSnapshot, SettingsChanged
from state.facts.batch import Batch
from state.facts.stamps import Arrival
from state.past.cache import DEFAULT_MB
from state.past.marks import Mark
from state.past.shards import Shards, sharding_of
from state.past.shelf import Change
from state.state import AT_ONCE, LONG_SLICE, SHORT_STEP, State
from state.steps import Job, Steps, finish, paced
from state.store.backup import write_backup
from state.store.errors import Damaged, StoreError, WrongFeed
from state.store.folder import FORMAT
from state.store.journal import pack_ageing, pack_entry, unpack_entry
from state.store.manifest import Block, Checkpoint, Feed, Manifest
from state.store.schedule import Schedule
from state.store.snapshot import Snapshot, restore, room_for
from state.store.store import Store
from streamer.served_file import erasing_served
from topics.errors import SegueError
from topics.positions import LogPosition


class DurableEngine:
    """An engine and its store, for one thread. Without a folder, nothing is kept.

    With `fed_by` None, any store opens, and direct writes to one that Kafka feeds are refused when
    they are made. With `settings` None, the tables keep the store's settings. `read_only` and
    `rebuild` need a store that exists. A sharded worker gives its number of `shards`.
    """

    def __init__(
        self,
        folder: Path | None,
        settings: EngineSettings | None = None,
        fed_by: Feed | None = None,
        *,
        read_only: bool = False,
        rebuild: bool = False,
        cache_mb: int = DEFAULT_MB,
        shards: int | None = None,
    ) -> None:
        self._shard_count = shards
        self.shards: Shards | None = None
        self._fed_by: Feed = fed_by or "direct"
        self._read_only = read_only
        self._queue: list[bytes] = []
        self._is_synced = True
        self._schedule = Schedule()
        self._job: Job | None = None
        self._refusal: str | None = None
        self._store: Store | None = None
        self.position: LogPosition | None = None
        self._applied_position: LogPosition | None = None
        if folder is None:
            self.engine = Engine(settings or EngineSettings())
        else:
            self._open(folder, settings, fed_by is not None, rebuild)
        self.engine.state.cache.most_bytes = cache_mb << 20

    def _open(
        self, folder: Path, settings: EngineSettings | None, checks_feed: bool, rebuild: bool
    ) -> None:
        read_only = self._read_only
        new_tables = None if read_only or rebuild else (settings or EngineSettings()).tables
        self._store = store = Store(folder, new_tables, read_only)
        try:
            sharding = sharding_of(store.past)
            if checks_feed:
                self._check_feed()
                if sharding and not self._shard_count:
                    raise WrongFeed(
                        f"{folder} is a sharded worker's, and has only some listeners' histories."
                        " Use --sharded, or another folder"
                    )
            self._shard_count = self._shard_count or (sharding.count if sharding else None)
            self._load(store, settings or EngineSettings(tables=store.manifest.tables), rebuild)
        except BaseException:
            store.close()
            raise

    def _load(self, store: Store, settings: EngineSettings, rebuild: bool) -> None:
        manifest, window = store.manifest, settings.tables.window_plays
        migrates, tables = manifest.format < FORMAT, manifest.tables
        tables = replace(tables, window_plays=window) if migrates else tables
        if settings.tables != tables and not rebuild:
            raise SettingsChanged(
                f"the tables in {store.folder} were made with {tables}."
                " Use those settings, or run `segue rebuild` with the new ones"
            )
        try:
            blocks, is_alone = store.blocks(), manifest.fed_by != "kafka"
            state = (
                restore(blocks, window, is_alone) if manifest.checkpoint.blocks else State(tables)
            )
        except DamagedSnapshot as problem:
            raise Damaged(store.folder, problem) from None
        state.past.shelf.stored = store.past
        self._replay(store, state, migrates)
        self.position = msgpack.decode(manifest.position, type=LogPosition | None)
        self._applied_position = self.position
        self._shard(state)
        if rebuild:
            self._shard(state := state.rebuilt(settings.tables))
        self.engine = Engine(settings, state)
        if not self._read_only and (rebuild or migrates):
            finish(self._checkpoint_steps(store, True, state.past.shelf.take_changes))
        elif not self._read_only:
            finish(store.tidy())
        self.age()

    def _shard(self, state: State) -> None:
        if self._shard_count:
            self.shards = Shards(state, self._shard_count, self.position)

    def _replay(self, store: Store, state: State, migrates: bool) -> None:
        """A journal of format 1 knows nothing of ageing, and no pasts were written with it."""
        state.past.is_recording = migrates
        for packed in store.journal():
            if isinstance(entry := unpack_entry(packed), int):
                finish(state.ageing_slice(entry))
                self._schedule.note_ageing(entry)
                continue
            finish(state.applying(*entry, AT_ONCE))
            self._schedule.note(entry[0], len(packed))
            if migrates:
                state.age()
        state.past.is_recording = True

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
        """Apply a batch in memory, with the ageing that follows, for the next `commit` to keep."""
        applied = finish(self.applying(batch, position, None, AT_ONCE))
        self.age()
        return applied

    def store(self, batch: Batch) -> Applied:
        """Apply and commit one of many batches, and checkpoint if the journal has grown long."""
        applied = self.apply(batch)
        self.commit()
        if self._schedule.is_long(self._store.manifest.checkpoint.size if self._store else 0, True):
            self.checkpoint_now()
        return applied

    def applying(
        self, batch: Batch, position: LogPosition | None, arrival: Arrival | None, step: int
    ) -> Job[Applied]:
        """`apply` in steps, as `State.applying`. By default the batch arrives now."""
        arrival = arrival or Arrival([time.time_ns() // 1_000_000])
        if self._read_only:
            raise StoreError("the store was opened read-only")
        self._check_feed()
        yield from self.engine.state.settled()
        with self._writing():
            applied = yield from self.engine.applying(batch, arrival, step)
            self._applied_position = position or self._applied_position
            if self._store is not None and batch:
                self._queue.append(pack_entry(batch, arrival))
                self._schedule.note(batch, len(self._queue[-1]))
            self._write_past()
            return applied

    def age(self) -> None:
        while self.engine.state.is_overdue:
            finish(self.ageing_slice(LONG_SLICE))

    def ageing_slice(self, plays: int) -> Steps:
        """As `State.ageing_slice`, in turn with batches. Read-only, it changes memory alone."""
        state = self.engine.state
        yield from state.settled()
        with self._writing():
            yield from state.ageing_slice(plays)
            self.engine.context.grow()
            if self._store is not None and not self._read_only:
                self._queue.append(pack_ageing(plays))
                self._schedule.note_ageing(plays)
                self._write_past()

    def change_past(self, job: Steps) -> bool:
        """Between batches, take a step of a job that no batch has caused. False at its end."""
        with self._writing():
            has_more = next(job, self) is not self
            self._write_past()
            return has_more

    def _caught_up(self) -> Steps:
        """Until no batch is half applied, and nothing is overdue."""
        state = self.engine.state
        while state.busy or state.is_overdue:
            yield from state.settled()
            if state.is_overdue:
                yield from self.ageing_slice(4 * SHORT_STEP)
                yield

    def _write_past(self) -> None:
        """At once, so that no later write finds the changes of half a batch."""
        if self.shards is not None:
            self.shards.note(self._applied_position)
        if self._store is not None and (changes := self.engine.state.past.shelf.take_changes()):
            self.write(changes)

    def commit(self) -> None:
        """Make what was applied durable, atomically with its position."""
        self.write()
        if not self._is_synced:
            self.sync()

    def write(self, past: list[Change] | None = None) -> None:
        """The quick half of `commit`, which survives `kill -9`."""
        with self._writing():
            moved = self._applied_position != self.position
            if self._store is not None and (self._queue or past or moved):
                position = msgpack.encode(self._applied_position)
                self._store.append(self._queue, past or [], self._fed_by, position)
                self._queue, self._is_synced = [], False
            self.position = self._applied_position

    def sync(self) -> None:
        """The half that waits for the disk. Another thread may call it."""
        with self._writing():
            if self._store is not None:
                self._is_synced = True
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

    def checkpoint_now(self) -> None:
        """In one go, which takes no memory for a copy of the columns."""
        if self._store is not None:
            finish(self._in_turn(self._checkpoint_steps(self._store, undisturbed=True)))

    def _checkpoint_steps(
        self, store: Store, undisturbed: bool = False, past: Callable[[], list[Change]] = list
    ) -> Steps:
        def snapshot() -> Job[AbstractContextManager[Iterable[Block]]]:
            frozen = yield from self._snapshot(False, undisturbed)
            erases = self.erasure_pending
            self._schedule.begin()
            if erases:
                with ExitStack() as unless_done:
                    unless_done.push(frozen)
                    yield from erasing_served(store.folder, self.engine.state.ledger)
                    unless_done.pop_all()
            return frozen

        with self._writing():
            yield from store.checkpoint(snapshot(), self.engine.settings.tables, past)
        self._schedule.end()

    def backup(self, path: Path) -> Steps:
        """Write the state to a new file, in steps like a checkpoint's."""
        return self._in_turn(self._backup_steps(Path(path)))

    def _backup_steps(self, path: Path) -> Steps:
        with (yield from self._snapshot()) as blocks:
            manifest = Manifest(
                format=FORMAT,
                tables=self.engine.settings.tables,
                checkpoint=Checkpoint(written_at=time.time()),
                fed_by=self._store.manifest.fed_by if self._store else self._fed_by,
                position=Raw(msgpack.encode(self.position)),
            )
            yield from write_backup(path, manifest, blocks)

    def copy_window(self, take: Callable[[Mark, Block], None]) -> Steps:
        """Hand over the blocks of all but the pasts, in steps like a checkpoint's."""

        def steps() -> Steps:
            with (yield from self._snapshot(with_past=False)) as blocks:
                mark = Mark(self.position or LogPosition(), self.engine.state.horizon)
                for block in blocks:
                    take(mark, block)
                    yield

        return self._in_turn(steps())

    def purge(self) -> Steps:
        """Take what has been deleted out of the files, as a checkpoint does at its end."""
        if self._store is not None:
            yield from self._in_turn(self._store.tidy())

    def digest(self) -> Job[str]:
        """The state's digest at one moment, in steps like a checkpoint's."""

        def steps() -> Job[str]:
            with (yield from self._snapshot()) as frozen:
                return (yield from digest(frozen.contents))

        return self._in_turn(steps())

    def _snapshot(self, with_past: bool = True, undisturbed: bool = False) -> Job[Snapshot]:
        """Between two batches, and with the journal up to it."""
        room = None if undisturbed else (yield from room_for(self.engine.state))
        yield from self._caught_up() if with_past else self.engine.state.settled()
        self.write()
        return Snapshot(self.engine.state, room, with_past, undisturbed)

    def _in_turn[Result](self, steps: Job[Result]) -> Job[Result]:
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
                    self.checkpoint_now()
                elif self.shards is not None:
                    finish(self.purge())
        finally:
            self._refusal = "the store is closed"
            if self._store is not None:
                self._store.close()
