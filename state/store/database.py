"""RocksDB's column families, and the few ways in which the store reads and writes them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rocksdict import (
    AccessType,
    BlockBasedIndexType,
    BlockBasedOptions,
    BottommostLevelCompaction,
    Cache,
    CompactOptions,
    DBCompressionType,
    DBRecoveryMode,
    Options,
    Rdict,
    RdictIter,
    WriteBatch,
    WriteOptions,
)

from state.past.shelf import Change
from state.store.disk import fsync_stops_at_cache, sync
from state.store.manifest import PAST

DEFAULT = "default"
COMPRESSION = DBCompressionType.lz4()
_MB = 1 << 20


def _options(family: str = DEFAULT) -> Options:
    options = Options(raw_mode=True)
    options.create_if_missing(False)
    # The default mode drops everything after a bad record without a word.
    options.set_wal_recovery_mode(DBRecoveryMode.tolerate_corrupted_tail_records())
    # A generation is written once in key order, read once, and dropped whole.
    options.set_disable_auto_compactions(family not in (DEFAULT, PAST))
    options.set_compression_type(COMPRESSION)
    table = BlockBasedOptions()
    if family == PAST:
        # Indexes and filters grow with the history, so they are read in pieces, through a cache.
        table.set_block_cache(Cache(32 * _MB))
        table.set_cache_index_and_filter_blocks(True)
        table.set_index_type(BlockBasedIndexType.two_level_index_search())
        table.set_bloom_filter(10, False)
        table.set_partition_filters(True)
        # A purge rewrites whole files.
        options.set_target_file_size_base(32 * _MB)
    else:
        table.disable_cache()
    options.set_block_based_table_factory(table)
    options.set_write_buffer_size(16 * _MB)
    options.set_max_write_buffer_number(4)
    options.set_max_total_wal_size(32 * _MB)
    # Little unsynced data, and deletions in the background, keep the journal's syncs short.
    options.set_bytes_per_sync(_MB)
    options.set_avoid_unnecessary_blocking_io(True)
    options.set_max_open_files(256)
    options.set_manifest_preallocation_size(_MB // 16)
    options.set_max_manifest_file_size(_MB)
    options.set_max_log_file_size(_MB // 4)
    options.set_keep_log_file_num(2)
    options.set_stats_dump_period_sec(0)
    return options


@contextmanager
def view_of(path: Path) -> Iterator[Path]:
    """Links to a database's files, for a reader: rocksdict rewrites its own file at every open."""
    with TemporaryDirectory(prefix="segue-links-") as view:
        for file in path.absolute().iterdir():
            if file.name != "rocksdict-config.json":
                Path(view, file.name).symlink_to(file)
        yield Path(view)


class Database:
    def __init__(self, path: Path, *, create: bool = False, read_only: bool = False) -> None:
        self._path = path.absolute()
        options = _options()
        options.create_if_missing(create)
        names = [] if create else Rdict.list_cf(str(path), options)
        access = AccessType.read_only(False) if read_only else AccessType.read_write()
        self._root = Rdict(str(path), options, {name: _options(name) for name in names}, access)
        self.families = {name: self._root.get_column_family(name) for name in names}
        self.families[DEFAULT] = self._root
        self._unlogged = WriteOptions()
        self._unlogged.disable_wal = True  # type: ignore[assignment, method-assign]

    def create(self, family: str) -> None:
        self.families[family] = self._root.create_column_family(family, _options(family))

    def drop(self, family: str) -> None:
        self._root.drop_column_family(family)
        del self.families[family]

    def get(self, family: str, key: bytes) -> bytes | None:
        return self.families[family].get(key) if family in self.families else None

    def scan(self, family: str, low: bytes, high: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The entries from one key up to another, as they are at the call."""

        def entries(cursor: RdictIter) -> Iterator[tuple[bytes, bytes]]:
            cursor.seek(low)
            while cursor.valid() and (key := cursor.key()) < high:
                yield key, cursor.value()
                cursor.next()
            cursor.status()  # a damaged block ends it as the last entry does

        return entries(self.families[family].iter()) if family in self.families else iter(())

    def purge(self, family: str, ranges: Iterable[tuple[bytes, bytes]]) -> None:
        """Rewrite the files that hold these ranges of keys, without what has been deleted."""
        options = CompactOptions()
        options.set_bottommost_level_compaction(BottommostLevelCompaction.force_optimized())
        for low, high in ranges:
            self.families[family].compact_range(low, high, options)

    def put_unlogged(self, family: str, key: bytes, value: bytes) -> None:
        """Durable only once the family is flushed."""
        self.families[family].put(key, value, self._unlogged)

    def write(self, changes: dict[str, Iterable[Change]]) -> None:
        """Change some families atomically. That survives the process at once."""
        batch = WriteBatch(raw_mode=True)
        for family, entries in changes.items():
            handle = self._root.get_column_family_handle(family)
            for key, value in entries:
                if value is None:
                    batch.delete(key, handle)
                else:
                    batch.put(key, value, handle)
        self._root.write(batch)

    def sync(self) -> None:
        """Make all writes so far survive a loss of power."""
        self._root.flush_wal(True)  # unlike a synced write, this releases the GIL
        self._empty_drive_cache()

    def flush(self, family: str) -> None:
        """Make a family's unlogged writes survive a loss of power."""
        self.families[family].flush()
        self._empty_drive_cache()

    def _empty_drive_cache(self) -> None:
        # rocksdict builds RocksDB without HAVE_FULLFSYNC. One full sync covers all earlier fsyncs.
        if fsync_stops_at_cache():
            sync(self._path)

    def close(self) -> None:
        while self.families:
            # Closing flushes, which fails on a full disk; what matters is already synced.
            with suppress(Exception):
                self.families.popitem()[1].close()
