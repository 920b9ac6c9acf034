"""Unpacking archives and compressed files, within limits."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from pathlib import PurePath
from typing import IO, Any

from replay.reading.errors import UnreadableFile, first_line
from replay.reading.files import File, may_hold_data, reading_order
from replay.reading.spill import spooled

# A file may unpack to FREE_BYTES plus EXPANSION times its own size.
FREE_BYTES = 128 * 2**20
EXPANSION = 100
NESTING = 4
MEMBERS = 20_000

_COMPRESSION: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, ValueError, OverflowError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError),
)


class Unpacker:
    """Unpacks one file of the disk, within its allowance."""

    def __init__(self, file: File) -> None:
        self._name = file.name
        self._bytes_left = FREE_BYTES + EXPANSION * file.size
        self._members_left = MEMBERS

    def unpack(self, file: File, depth: int = 0) -> Iterator[tuple[File, float]]:
        """The plain files within, each with the share of the work that is done after it."""
        if depth > NESTING:
            raise UnreadableFile(f"{self._name} nests archives past the limit of {NESTING}")
        try:
            file.stream.seek(0)
            for magic, opener in _COMPRESSION.items():
                if file.head.startswith(magic):
                    with spooled(self._chunks(opener(file.stream))) as stream:
                        inner = File(file.name, stream, file.path, file.found)
                        yield from self.unpack(inner, depth + 1)
                    return
            members = self._members(file)
            if members is None:
                yield file, 1.0
                return
            for done, (name, open_member) in enumerate(members):
                with spooled(self._chunks(open_member())) as stream:
                    member = File(f"{file.name}/{name}", stream, None, found=True)
                    for plain, share in self.unpack(member, depth + 1):
                        yield plain, (done + share) / len(members)
        except UnreadableFile:
            raise
        except _DAMAGE as problem:
            raise UnreadableFile(f"cannot unpack {file.name}: {first_line(problem)}") from None

    def _members(self, file: File) -> list[tuple[str, Callable[[], Any]]] | None:
        members: list[tuple[str, int, Any]]
        if file.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            archive = zipfile.ZipFile(file.stream)
            members = [
                (info.filename, info.file_size, lambda info=info: archive.open(info))
                for info in archive.infolist()
                if not info.is_dir()
            ]
        elif file.head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in file.head[:257]:
            tar = tarfile.TarFile(fileobj=file.stream, errors="replace")
            members = [
                (info.name, info.size, lambda info=info: tar.extractfile(info))
                for info in tar
                if info.isfile()
            ]
        else:
            return None
        members = [member for member in members if may_hold_data(PurePath(member[0]))]
        self._members_left -= len(members)
        if self._members_left < 0:
            raise UnreadableFile(f"{self._name} holds more files than the limit of {MEMBERS:,}")
        self._afford(sum(size for _, size, _ in members))
        members.sort(key=lambda member: reading_order(PurePath(member[0])))
        return [(name, opener) for name, _, opener in members]

    def _chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        with stream:
            while chunk := stream.read(2**22):
                self._afford(len(chunk))
                self._bytes_left -= len(chunk)
                yield chunk

    def _afford(self, size: int) -> None:
        if size > self._bytes_left:
            raise UnreadableFile(
                f"{self._name} unpacks past the limit of {FREE_BYTES // 2**20} MiB plus"
                f" {EXPANSION} times its size: if you trust it, unpack it first"
            )
