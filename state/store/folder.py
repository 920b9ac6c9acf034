"""A data folder: who may use it, whether it holds a store, and of which format."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from state.store.disk import sync, whole_file
from state.store.errors import Damaged, FolderInUse, NotAStore, WrongFormat

# Raise it with any change to the manifest, to packed batches or to the engine's snapshot.
FORMAT = 3

_DATABASE = "rocksdb"
_DRAFT = "rocksdb.new"
_FORMAT_FILE = "SEGUE-FORMAT"


def holds_store(folder: Path) -> bool:
    return (folder / _DATABASE).is_dir()


def require_store(folder: Path, writing: bool = False) -> None:
    if holds_store(folder):
        return
    if (folder / _DRAFT).exists():
        if not writing:
            raise NotAStore(
                f"there is no store in {folder}, but an unfinished restore has a copy of its"
                f" backup in {folder / _DRAFT}. Restore again, or delete that"
            )
        with locked(folder):
            pass  # which removes it
    raise NotAStore(
        f"there is no store in {folder}. Name one with --data, or make one with `segue import`"
    )


def check_format(found: int, where: Path | str) -> None:
    if found > FORMAT:
        raise WrongFormat(
            f"{where} has format {found}, newer than this Segue's {FORMAT}. Upgrade Segue"
        )
    if found == 2:
        raise WrongFormat(
            f"{where} has format 2, which no release has written. Run `segue export` with the"
            " Segue that wrote it, and import that"
        )
    if found < 1:
        raise WrongFormat(f"{where} has format {found}, which no Segue has written")


@contextmanager
def locked(folder: Path, shared: bool = False) -> Iterator[None]:
    """Hold a folder as its one writer, or as one of its readers. The lock ends with the process."""
    if folder.exists() and not folder.is_dir():
        raise NotAStore(f"{folder} is a file. Name a folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderInUse(
                f"{folder} is in use by a worker, a command or a Recommender."
                " Stop it or wait for it, or use another folder"
            ) from None
        if not shared:
            # A killed restore leaves listeners' data here, where no `forget` would reach it.
            shutil.rmtree(folder / _DRAFT, ignore_errors=True)
        yield
    finally:
        os.close(descriptor)


def is_being_written(folder: Path) -> bool:
    try:
        with locked(folder, shared=True):
            return False
    except FolderInUse:
        return True


def database_in(folder: Path, writing: bool) -> Path:
    """Where RocksDB's files are, once their format is known to be readable."""
    try:
        found = int((folder / _DATABASE / _FORMAT_FILE).read_bytes())
    except FileNotFoundError, ValueError:
        raise Damaged(folder, f"{_FORMAT_FILE} is missing or unreadable") from None
    check_format(found, folder)
    if writing and found < FORMAT:
        # First, to keep the older Segue out. Checkpoints and batches each state their own format.
        with whole_file(folder / _DATABASE / _FORMAT_FILE, replace=True) as file:
            file.write(b"%d\n" % FORMAT)
    return folder / _DATABASE


def discard_store(folder: Path) -> None:
    """Delete a locked folder's store, if it has one. A crash leaves it whole, or a draft."""
    if holds_store(folder):
        shutil.rmtree((folder / _DATABASE).rename(folder / _DRAFT))


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A place to build a locked folder's database, which appears whole or not at all."""
    if holds_store(folder):
        raise NotAStore(f"{folder} already holds a store. Move it aside, or name a new folder")
    draft = folder / _DRAFT
    draft.mkdir(mode=0o700)
    try:
        (draft / _FORMAT_FILE).write_text(f"{FORMAT}\n")
        yield draft
        for path in (*draft.iterdir(), draft):
            sync(path)
        draft.rename(folder / _DATABASE)
        sync(folder)
        sync(folder.resolve().parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
