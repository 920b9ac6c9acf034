"""Everything that a set of files holds, checked and in order."""

import codecs
from collections.abc import Iterator, Sequence
from os import PathLike

import polars as pl
from msgspec import Struct

from replay.reading.delimited import read_delimited
from replay.reading.errors import UnknownLayout, UnreadableFile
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
from state.batch import Batch, Plays
from state.names import fold
from topics.messages import Fact, Forget

_SKIPPED_SHOWN = 20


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
    report = Report()
    reading = Reading(options, now, report)
    frames: list[pl.DataFrame] = []
    facts: list[Fact] = []
    skipped: list[UnknownLayout] = []
    # For each forgotten user, the file and line of the last `forget`.
    forgotten: dict[object, tuple[int, int]] = {}
    for file in files_of(paths, progress or (lambda done, total: None)):
        try:
            table, messages = _read_file(file, reading)
        except UnknownLayout as problem:
            if not file.found:
                raise
            skipped.append(problem.with_traceback(None))
            continue
        facts += (message for _, message in messages)
        forgotten |= {m.user: (len(frames), line) for line, m in messages if isinstance(m, Forget)}
        kind = kind_of(table.rows.columns, options.library) if len(table.rows) else None
        if kind == "plays":
            frames.append(checked_plays(table))
        else:
            frames.append(pl.DataFrame())
            facts += READERS[kind](table) if kind else []
    for field in options.columns.keys() - reading.mapped:
        raise UnreadableFile(f"--columns names {options.columns[field]!r}, which no file has")
    plays = plays_of(
        [_surviving(f, number, forgotten) for number, f in enumerate(frames) if len(f)]
    )
    if not len(plays) and not facts:
        causes = [*(f"{why}: {rows}" for why, rows in report.left_out.items()), *skipped[:2]]
        raise UnreadableFile(
            f"no usable rows in {', '.join(map(str, paths[:PLACES_SHOWN]))}"
            + "".join(f"; {cause}" for cause in causes[:PLACES_SHOWN])
        )
    for cause in skipped[:_SKIPPED_SHOWN]:
        report.note(f"passed over: {cause.brief}")
    if len(skipped) > _SKIPPED_SHOWN:
        report.note(f"passed over {len(skipped) - _SKIPPED_SHOWN:,} more files")
    _note_lookalikes(plays.users, report)
    return History(plays, facts, report.left_out, report.notes)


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
        raise UnknownLayout(
            f"{file.name}:{line} is not UTF-8 text: save the file as UTF-8"
        ) from None
    if not data or data.isspace():
        raise UnknownLayout(f"{file.name} is empty")
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def _surviving(
    plays: pl.DataFrame, file: int, forgotten: dict[object, tuple[int, int]]
) -> pl.DataFrame:
    last_erased = {
        user: line if number == file else 2**32
        for user, (number, line) in forgotten.items()
        if number >= file
    }
    if not last_erased:
        return plays
    return plays.filter(pl.col(LINE) > pl.col("user").replace_strict(last_erased, default=0))
