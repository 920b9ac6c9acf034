"""What files hold, gathered piece by piece."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path, PurePath

import polars as pl
from msgspec.structs import replace

from replay.reading.context import ImportContext
from replay.reading.errors import MalformedFile, UnknownLayout, UnreadableFile
from replay.reading.facts import FACT_READERS, GROUPED_KINDS
from replay.reading.files import File
from replay.reading.formats import parquet, read_tables
from replay.reading.layouts.listenbrainz import note_owner
from replay.reading.play_order import Starts, is_newest_first
from replay.reading.plays import checked_plays
from replay.reading.report import PLACES_SHOWN, Report
from replay.reading.sorting import FactQueue, PlaySorter
from replay.reading.spill import Spill
from replay.reading.table import LINE, FileTable
from replay.reading.whole_file import WholeFile
from topics.messages import Forget

_NAMES_SHOWN = 20
# In `Contents`, the lines of each file count on from a multiple of this.
_LINES_A_FILE = 2**32
# One such file is too little work for polars to spread over the cores, so several are read at once.
_LITTLE_BYTES, _THREADS = 16 * 2**20, 2


class Contents:
    """What the files have yielded so far."""

    def __init__(self, context: ImportContext, spill: Spill | None) -> None:
        self._context = context
        self._spill = spill
        self._files = 0
        self.rows = 0
        self.plays = PlaySorter(spill)
        self.facts = FactQueue(spill)
        # For each forgotten user, the line of the last `forget`.
        self._forgotten: dict[object, int] = {}

    def read(self, path: Path, files: Iterator[File]) -> None:
        report, before, is_container = self._context.report, self.rows, True
        unknown: list[str] = []
        causes: list[str] = []
        for file, reading in self._readings(files):
            is_container = file.found
            try:
                self._finish(*reading())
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

    def add_library(self, tables: Iterator[FileTable]) -> None:
        reading = _Reading(self._spill, self.plays, 0)
        for table in tables:
            reading.add(table)
        self._add(reading)

    def _readings(self, files: Iterator[File]) -> Iterator[tuple[File, Callable[[], _Outcome]]]:
        """Each file, and a call that gives its reading. Make the call before taking the next."""
        waiting: deque[tuple[File, Callable[[], _Outcome]]] = deque()
        with ThreadPoolExecutor(_THREADS, "segue-reading") as threads:
            try:
                for file in files:
                    if note_owner(file, self._context):
                        continue
                    self._files += 1
                    context = replace(self._context, recordings={}, owners={**self._context.owners})
                    read = partial(_settled_reading, context, self._files * _LINES_A_FILE)
                    # Parquet's size says little of its rows' size.
                    if file.found and file.size <= _LITTLE_BYTES and not parquet.is_mine(file):
                        waiting.append((file, threads.submit(read, file.copy(), None, None).result))
                        ahead = _THREADS
                    else:
                        waiting.append((file, partial(read, file, self._spill, self.plays)))
                        ahead = 0
                    while len(waiting) > ahead:
                        yield waiting.popleft()
            except UnreadableFile:
                yield from waiting  # an earlier file's refusal comes first
                raise
            yield from waiting

    def _finish(self, reading: _Reading, context: ImportContext) -> None:
        self._context.report.add(context.report)
        for mbid, name in context.recordings.items():
            self._context.recordings.setdefault(mbid, name)
        if context.whole.refusal is not None:
            raise context.whole.refusal
        self._add(reading)

    def _add(self, reading: _Reading) -> None:
        self._forgotten |= reading.forgotten
        plays = reading.plays
        for part in reading.starts.moved(plays.drain()) if reading.starts else plays.parts:
            self.plays.add(part)
        for fact in chain(reading.messages, reading.facts):
            self.facts.add(fact)
        self.rows += reading.play_count + reading.messages.count + reading.facts.count

    def nothing_in(self, where: str, *causes: str) -> UnreadableFile:
        left_out = [f"{why}: {rows}" for why, rows in self._context.report.left_out.items()]
        reasons = [*causes, *left_out][:PLACES_SHOWN]
        return UnreadableFile("; ".join([f"no usable rows in {where}", *reasons]))

    def surviving(self, plays: pl.DataFrame) -> pl.DataFrame:
        """Without the plays that a later `forget` erases."""
        if not self._forgotten:
            return plays
        erased = pl.col("user").replace_strict(self._forgotten, default=0, return_dtype=pl.Int64)
        return plays.filter(pl.col(LINE) > erased)


type _Outcome = tuple[_Reading, ImportContext]


def _settled_reading(
    context: ImportContext,
    lines_before: int,
    file: File,
    spill: Spill | None,
    earlier: PlaySorter | None,
) -> _Outcome:
    """The context that it returns has the file's report, and its refusal if there is one."""
    whole = None
    while whole is None or not whole.settled:
        context = replace(context, report=Report(), whole=(whole := WholeFile(whole)))
        reading = _Reading(spill, earlier, lines_before)
        for table in read_tables(file, context):
            try:
                reading.add(table)
            except UnreadableFile as problem:
                whole.refuse(problem)
    if whole.refusal is None:
        reading.finish()
    return reading, context


class _Reading:
    """What one reading of one file yields."""

    def __init__(self, spill: Spill | None, earlier: PlaySorter | None, lines_before: int) -> None:
        self._lines_before = lines_before
        self.plays = PlaySorter(spill, beside=earlier)
        self.play_count = 0
        # Only if the file says when its plays ended.
        self.starts: Starts | None = None
        # The facts that stood among the rows, and those that are made of rows.
        self.messages = FactQueue(spill)
        self.facts = FactQueue(spill)
        self.forgotten: dict[object, int] = {}
        self._grouped: list[FileTable] = []

    def add(self, table: FileTable) -> None:
        for line, fact in table.facts:
            self.messages.add(fact)
            if isinstance(fact, Forget):
                self.forgotten[fact.user] = self._lines_before + line
        if table.rows.is_empty():
            return
        if table.kind == "plays":
            self._add_plays(table)
        elif table.kind in GROUPED_KINDS:
            self._grouped.append(table)
        else:
            self._add_facts(table)

    def _add_plays(self, table: FileTable) -> None:
        if "played_at" not in table:
            self.starts = self.starts or Starts(table.layout)
        plays = checked_plays(table).with_columns(pl.col(LINE).cast(pl.Int64) + self._lines_before)
        self.play_count += len(plays)
        if self.starts:
            self.starts.note_precision(plays)
        backwards = is_newest_first(plays, table.context.whole)
        self.plays.add(plays.reverse() if backwards else plays, at_front=backwards)

    def _add_facts(self, table: FileTable) -> None:
        for fact in FACT_READERS[table.kind](table) if table.kind else ():
            self.facts.add(fact)

    def finish(self) -> None:
        if self._grouped:
            rows = pl.concat(table.rows for table in self._grouped)
            self._add_facts(replace(self._grouped[0], rows=rows))
