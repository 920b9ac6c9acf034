"""Everything that a set of files holds, checked and in order."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path, PurePath

import polars as pl
from msgspec import Struct

from replay.reading.columns import kind_of
from replay.reading.context import ImportContext
from replay.reading.errors import MalformedFile, UnknownLayout, UnreadableFile
from replay.reading.facts import FACT_READERS
from replay.reading.files import File
from replay.reading.folders import Progress, files_of
from replay.reading.formats import read_table
from replay.reading.options import ReadOptions
from replay.reading.packing import packed_plays
from replay.reading.plays import checked_plays
from replay.reading.report import PLACES_SHOWN, LeftOut, Report
from replay.reading.table import LINE, FileTable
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
    context = ImportContext(options, now, Report())
    contents = _Contents(context)
    for path, files in files_of(paths, progress or (lambda done, total: None)):
        contents.read(path, files)
    for field in sorted(options.columns.keys() - context.mapped):
        raise UnreadableFile(f"--columns names {options.columns[field]!r}, which no file has")
    if not contents.rows:
        raise contents.nothing_in(", ".join(map(str, paths[:PLACES_SHOWN])))
    plays = packed_plays(contents.surviving_plays())
    _note_lookalikes(plays.users, context.report)
    return History(plays, contents.facts, context.report.left_out, context.report.notes)


class _Contents:
    """What the files have yielded so far."""

    def __init__(self, context: ImportContext) -> None:
        self._context = context
        self.rows = 0
        self.facts: list[Fact] = []
        self._frames: list[pl.DataFrame] = []
        # For each forgotten user, the frame and line of the last `forget`.
        self._forgotten: dict[object, tuple[int, int]] = {}

    def read(self, path: Path, files: Iterator[File]) -> None:
        report, before, is_container = self._context.report, self.rows, True
        unknown: list[str] = []
        causes: list[str] = []
        for file in files:
            is_container = file.found
            try:
                self._add(read_table(file, self._context))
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

    def _add(self, table: FileTable) -> None:
        number = len(self._frames)
        self._forgotten |= {
            fact.user: (number, line) for line, fact in table.facts if isinstance(fact, Forget)
        }
        kind = (
            kind_of(table.rows.columns, self._context.options.library) if len(table.rows) else None
        )
        plays = checked_plays(table) if kind == "plays" else pl.DataFrame()
        facts = [fact for _, fact in table.facts]
        if kind in FACT_READERS:
            facts += FACT_READERS[kind](table)
        self._frames.append(plays)
        self.facts += facts
        self.rows += len(plays) + len(facts)

    def nothing_in(self, where: str, *causes: str) -> UnreadableFile:
        left_out = [f"{why}: {rows}" for why, rows in self._context.report.left_out.items()]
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
