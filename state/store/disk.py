"""Writes that survive a loss of power, and files that appear whole or not at all."""

import errno
import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)
_DESCRIPTORS = Path("/proc/self/fd")
# Not hidden: a draft holds listeners' data, so whoever owns the folder should see it.
_DRAFT = "segue-unfinished-"


def fsync_stops_at_cache() -> bool:
    """On macOS it leaves the data in the drive's cache."""
    return hasattr(fcntl, "F_FULLFSYNC")


def sync(target: Path | int) -> None:
    """Make a file's content, or a folder's names, survive a loss of power."""
    descriptor = os.dup(target) if isinstance(target, int) else os.open(target, os.O_RDONLY)
    try:
        if fsync_stops_at_cache():
            try:
                fcntl.fcntl(descriptor, getattr(fcntl, "F_FULLFSYNC"))  # noqa: B009
                return
            except OSError as error:
                if error.errno not in _UNSUPPORTED:
                    raise
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def whole_file(path: Path, *, replace: bool, mode: int = 0o600) -> Iterator[BinaryIO]:
    """A file that takes its name, durably, when the block ends well.

    Until then it has no name, so that a kill leaves nothing. Where the system cannot do that, it
    is a draft beside `path`, and the next write to that folder removes an abandoned one.
    """
    if replace:
        path = Path(os.path.realpath(path))
        if path.exists() and not path.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
    elif os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    _remove_abandoned_drafts(path.parent)
    draft = path.parent / f"{_DRAFT}{secrets.token_hex(8)}"
    unnamed = _open_unnamed(path.parent, mode)
    new = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(draft, new, mode) if unnamed is None else unnamed
    try:
        with os.fdopen(descriptor, "wb") as file:
            with suppress(OSError):  # where nothing can be locked, no draft is removed either
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            sync(descriptor)
            if unnamed is None and replace:
                draft.replace(path)
            elif unnamed is None:
                _rename_to_new(draft, path)
            elif replace and path.exists():
                _link_unnamed(descriptor, draft)  # a link cannot replace a file
                draft.replace(path)
            else:
                _link_unnamed(descriptor, path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def _open_unnamed(folder: Path, mode: int) -> int | None:
    if hasattr(os, "O_TMPFILE") and _DESCRIPTORS.is_dir():
        with suppress(OSError):  # if the fault is the folder's, the draft meets it too
            return os.open(folder, os.O_WRONLY | os.O_TMPFILE, mode)
    return None


def _link_unnamed(descriptor: int, path: Path) -> None:
    # Only given a `src_dir_fd`, which an absolute path ignores, does Python follow the link.
    os.link(_DESCRIPTORS / str(descriptor), path, src_dir_fd=descriptor, follow_symlinks=True)


def _rename_to_new(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:
        # FAT and some shares have no links. Claiming the name fails likewise if it is taken.
        path.touch(0o600, exist_ok=False)
        draft.replace(path)


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(_DRAFT + "[0-9a-f]" * 16):
        # A writer holds its lock from before its first byte until it ends.
        with suppress(OSError):
            if draft.stat().st_size:
                with draft.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    draft.unlink()
