"""The log of served lists in a data folder."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from state.facts.ledger import Ledger
from state.steps import Steps
from state.store.disk import sync, whole_file
from topics.served import Served

FILE_NAME = "served.jsonl"
_STEP_BYTES = 2**18


class _Owned(msgspec.Struct, gc=False):
    user: str | None
    served_at: float


_encode_lines, _decode = msgspec.json.Encoder().encode_lines, msgspec.json.Decoder(_Owned).decode


def _survives(served: Served | _Owned, ledger: Ledger) -> bool:
    tombstone = None if served.user is None else ledger.tombstone_of(served.user)
    return tombstone is None or served.served_at * 1000 >= tombstone.time + 1


def append_served(folder: Path, lists: Iterable[Served], ledger: Ledger) -> None:
    """The file is opened each time, so that it can be moved away or deleted at any moment."""
    with open(folder / FILE_NAME, "ab+", opener=partial(os.open, mode=0o600)) as file:
        size = file.tell()
        is_cut = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" * is_cut + _encode_lines([it for it in lists if _survives(it, ledger)]))


def erasing_served(folder: Path, ledger: Ledger) -> Steps:
    """Take out forgotten listeners' lists, and cut lines. Lists may be appended between steps."""
    if not (path := folder / FILE_NAME).exists():
        return
    with path.open("rb") as old, whole_file(path, replace=True) as new:
        while lines := old.readlines(_STEP_BYTES):
            for line in lines:
                with suppress(msgspec.DecodeError, ValueError):
                    new.write(line * _survives(_decode(line), ledger))
            # A little at a time, since requests wait for the last of it.
            new.flush()
            sync(new.fileno())
            yield
