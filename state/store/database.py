"""RocksDB's column families, and the few ways in which the store reads and writes them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rocksdict import (
    AccessType,
    BlockBasedOptions,
    DBCompressionType,
    DBRecoveryMode,
    Options,
    Rdict,
    WriteBatch,
    WriteOptions,
)

from state.store.disk import fsync_stops_at_cache, sync

DEFAULT = "default"
COMPRESSION = DBCompressionType.lz4()
_MB = 1 << 20


def _options(family: str = DEFAULT) -> Options:
    options = Options(raw_mode=True)
    options.create_if_missing(False)
    # The default mode drops everything after a bad record without a word.
    options.set_wal_recovery_mode(DBRecoveryMode.tolerate_corrupted_tail_records())
    # A generation is written once in key order, read once, and dropped whole.
    options.set_disable_auto_compactions(family != DEFAULT)
    options.set_compression_type(COMPRESSION)
    table = BlockBasedOptions()
    table.disable_cache()
    options.set_block_based_table_factory(table)
    options.set_write_buffer_size(16 * _MB)
    options.set_max_write_buffer_number(4)
    options.set_max_total_wal_size(8 * _MB)
    # Little unsynced data, and deletions in the background, keep the journal's syncs short.
    options.set_bytes_per_sync(_MB)
    options.set_avoid_unnecessary_blocking_io(True)
    options.set_max_open_files(128)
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
        """Reads go by key, because rocksdict's iterators end quietly at a damaged block."""
        return self.families[family].get(key) if family in self.families else None

    def put_unlogged(self, family: str, key: bytes, value: bytes) -> None:
        """Durable only once the family is flushed."""
        self.families[family].put(key, value, self._unlogged)

    def write(self, entries: Iterable[tuple[str, bytes, bytes]]) -> None:
        """Put (family, key, value) entries atomically. They survive the process at once."""
        batch = WriteBatch(raw_mode=True)
        for family, key, value in entries:
            batch.put(key, value, self._root.get_column_family_handle(family))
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
