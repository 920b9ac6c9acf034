"""Everything that a set of files holds, checked and in order."""

import codecs
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path, PurePath

import polars as pl
from msgspec import Struct

from replay.reading.delimited import read_delimited
from replay.reading.errors import MalformedFile, UnknownLayout, UnreadableFile
from replay.reading.facts import READERS
from replay.reading.files import File, Progress, files_of
from replay.reading.json_records import looks_like_json, read_json
from replay.reading.layouts import kind_of
from replay.reading.m3u import looks_like_m3u, read_m3u
from replay.reading.options import ReadOptions
from replay.reading.parquet import read_parquet
from replay.reading.plays import checked_plays, plays_of
from replay.reading.report import PLACES_SHOWN, LeftOut, Report
from replay.reading.table import LINE, Reading, Table
from state.facts.batch import Batch, Plays
from state.facts.names import fold
from topics.messages import Fact, Forget

_NAMES_SHOWN = 20


class History(Struct):
    # Of all files, stably sorted by time, and without those that a later `forget` erases.
    plays: Plays
    # The other messages, in the order of the files.
    facts: list[Fact] = []
    left_out: dict[str, LeftOut] = {}
    notes: list[str] = []

    def batches(self, size: int) -> Iterator[Batch]:
        """The facts and then the plays, about `size` rows at a time."""
        batch: Batch = []
        rows = 0
        for fact in self.facts:
            batch.append(fact)
            rows += 1 + len(getattr(fact, "tracks", None) or getattr(fact, "tags", None) or ())
            if rows >= size:
                yield batch
                batch, rows = [], 0
        if batch:
            yield batch
        for start in range(0, len(self.plays), size):
            yield [self.plays.take(slice(start, start + size))]


def read_history(
    paths: Sequence[str | PathLike[str]],
    options: ReadOptions,
    now: float,
    progress: Progress | None = None,
) -> History:
    """Read files, folders and archives of any known layout. `now` refuses future plays."""
    reading = Reading(options, now, Report())
    contents = _Contents(reading)
    for path, files in files_of(paths, progress or (lambda done, total: None)):
        contents.read(path, files)
    for field in sorted(options.columns.keys() - reading.mapped):
        raise UnreadableFile(f"--columns names {options.columns[field]!r}, which no file has")
    if not contents.rows:
        raise contents.nothing_in(", ".join(map(str, paths[:PLACES_SHOWN])))
    plays = plays_of(contents.surviving_plays())
    _note_lookalikes(plays.users, reading.report)
    return History(plays, contents.facts, reading.report.left_out, reading.report.notes)


class _Contents:
    """What the files have yielded so far."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.rows = 0
        self.facts: list[Fact] = []
        self._frames: list[pl.DataFrame] = []
        # For each forgotten user, the frame and line of the last `forget`.
        self._forgotten: dict[object, tuple[int, int]] = {}

    def read(self, path: Path, files: Iterator[File]) -> None:
        report, before, is_container = self._reading.report, self.rows, True
        unknown: list[str] = []
        causes: list[str] = []
        for file in files:
            is_container = file.found
            try:
                self._add(*_read_file(file, self._reading))
            except MalformedFile as problem:
                if not file.found:
                    raise
                causes.append(str(problem))
                if isinstance(problem, UnknownLayout):
                    unknown.append(PurePath(file.name).name)
                else:
                    report.note(f"passed over: {problem}")
        if is_container and self.rows == before:
            raise self.nothing_in(str(path), *causes[:2])
        if unknown:
            names = ", ".join(unknown[:_NAMES_SHOWN]) + ", …" * (len(unknown) > _NAMES_SHOWN)
            report.note(f"{path}: passed over, as in no known layout: {names}")

    def _add(self, table: Table, messages: list[tuple[int, Fact]]) -> None:
        number = len(self._frames)
        self._forgotten |= {m.user: (number, line) for line, m in messages if isinstance(m, Forget)}
        kind = (
            kind_of(table.rows.columns, self._reading.options.library) if len(table.rows) else None
        )
        plays = checked_plays(table) if kind == "plays" else pl.DataFrame()
        facts = [message for _, message in messages]
        if kind in READERS:
            facts += READERS[kind](table)
        self._frames.append(plays)
        self.facts += facts
        self.rows += len(plays) + len(facts)

    def nothing_in(self, where: str, *causes: str) -> UnreadableFile:
        left_out = [f"{why}: {rows}" for why, rows in self._reading.report.left_out.items()]
        reasons = [*causes, *left_out][:PLACES_SHOWN]
        return UnreadableFile("; ".join([f"no usable rows in {where}", *reasons]))

    def surviving_plays(self) -> list[pl.DataFrame]:
        frames = []
        for number, plays in enumerate(self._frames):
            last_erased = {
                user: line if frame == number else 2**32
                for user, (frame, line) in self._forgotten.items()
                if frame >= number
            }
            if last_erased and len(plays):
                erased = pl.col("user").replace_strict(last_erased, default=0)
                plays = plays.filter(pl.col(LINE) > erased)
            frames.append(plays)
        return [plays for plays in frames if len(plays)]


def _note_lookalikes(users: list[str], report: Report) -> None:
    seen: dict[str, str] = {}
    for user in users:
        if (other := seen.setdefault(fold(user).strip("."), user)) != user:
            report.note(f"the users {other!a} and {user!a} look alike, but are kept apart")
            return


def _read_file(file: File, reading: Reading) -> tuple[Table, list[tuple[int, Fact]]]:
    if file.data.startswith(b"PAR1"):
        return read_parquet(file.name, file.data, reading), []
    file.data = data = _checked_text(file)
    if looks_like_m3u(file):
        return read_m3u(file, reading), []
    if looks_like_json(file):
        return read_json(file.name, data, reading)
    return read_delimited(file.name, data, reading), []


def _checked_text(file: File) -> bytes:
    data = file.data.removeprefix(codecs.BOM_UTF8)
    try:
        data.decode()
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        raise MalformedFile(
            f"{file.name}:{line} is not UTF-8 text: save the file as UTF-8"
        ) from None
    if not data or data.isspace():
        raise MalformedFile(f"{file.name} is empty")
    return data if b"\n" in data else data.replace(b"\r", b"\n")
