"""A backup is one zip file: the engine's snapshot, and a manifest with its place in the log."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from state.steps import Steps
from state.store.background import Background
from state.store.disk import sync, whole_file
from state.store.errors import StoreError, explained
from state.store.folder import FORMAT, check_format, locked
from state.store.manifest import Block, Manifest
from state.store.store import create

# A larger backlog of writes would slow the journal's syncs.
_UNSYNCED_BYTES = 8 << 20


def write_backup(path: Path, manifest: Manifest, blocks: Iterable[Block]) -> Steps:
    """The file appears whole or not at all, readable by its owner alone."""
    with explained(path), _new(path), ExitStack() as unfinished, Background() as disk:
        file = unfinished.enter_context(whole_file(path, replace=False))
        archive = unfinished.enter_context(ZipFile(file, "w"))
        archive.writestr("format", str(FORMAT))
        count = synced = 0
        for count, (name, block) in enumerate(blocks, 1):
            archive.writestr(f"{count}/{name}", block)
            if file.tell() - synced > _UNSYNCED_BYTES:
                synced = file.tell()
                yield from disk.start(lambda: sync(file.fileno()))
            yield
        checkpoint = replace(manifest.checkpoint, blocks=count)
        archive.writestr("manifest", msgpack.encode(replace(manifest, checkpoint=checkpoint)))
        yield from disk.run(unfinished.close)


def restore_backup(path: Path, folder: Path) -> Manifest:
    """Make a store in a new or empty folder."""
    with explained(path), _readable(path), ZipFile(path) as archive:
        check_format(int(archive.read("format")), path)
        manifest = msgpack.decode(archive.read("manifest"), type=Manifest)
        names = archive.namelist()[1:-1]
        if len(names) != manifest.checkpoint.blocks:
            raise BadZipFile("blocks are missing")
        with locked(folder):
            create(folder, manifest, ((n.partition("/")[2], archive.read(n)) for n in names))
    return manifest


@contextmanager
def _new(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise StoreError(f"{path} already exists. Name a new file for the backup") from None


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, DecodeError, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise StoreError(f"{path} is damaged, or is not a Segue backup ({error})") from None
