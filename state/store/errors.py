"""The store's refusals. Each names the way out."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from topics.errors import SegueError

_OUT_OF_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


class StoreError(SegueError):
    code = "store"


class NotAStore(StoreError):
    pass


class WrongFormat(StoreError):
    pass


class FolderInUse(StoreError):
    pass


class WrongFeed(StoreError):
    pass


class DiskFull(StoreError):
    pass


class Damaged(StoreError):
    def __init__(self, folder: Path, cause: object) -> None:
        super().__init__(
            f"the store in {folder} is damaged ({cause}). Move the folder aside, then use"
            " `segue restore`, import the history again, or let a worker read it from Kafka"
        )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the failures of RocksDB and of the file system into refusals."""
    try:
        yield
    except Exception as error:
        # rocksdict raises a bare Exception with RocksDB's status as its text.
        if type(error) is not Exception and not isinstance(error, OSError):
            raise
        text = str(error)
        if any(cause in text for cause in _OUT_OF_ROOM):
            raise DiskFull(
                f"the disk of {path} is full. Nothing that was acknowledged is lost:"
                " free some space, then start again"
            ) from error
        is_of_system = text.startswith("IO error") or "(os error" in text
        if not isinstance(error, OSError) and (not is_of_system or "No such file" in text):
            raise Damaged(path, text) from error
        raise StoreError(f"cannot use {path}: {text}") from error
