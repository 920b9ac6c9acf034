"""Everything that a set of files holds, checked and in order."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import Struct

from replay.reading import audio, sorting
from replay.reading.archives import Unpacker
from replay.reading.contents import Contents
from replay.reading.context import ImportContext
from replay.reading.errors import UnreadableFile
from replay.reading.files import File
from replay.reading.folders import Progress, files_of
from replay.reading.formats.locations import text_of
from replay.reading.frames import NAME, file_of, is_frame
from replay.reading.options import ReadOptions
from replay.reading.packing import packed_plays
from replay.reading.report import PLACES_SHOWN, LeftOut, Report
from replay.reading.spill import Spill
from replay.reading.table import LINE
from state.facts.batch import Batch, Plays
from state.facts.names import joined_id, tidy, track_id_of
from topics.messages import Fact

# Each is a path, an open File, or a pandas or polars frame.
Paths = Sequence[Any]


class History(Struct):
    # Of all files, stably sorted by time, and without those that a later `forget` erases.
    plays: Plays
    # The other messages, in the order of the files.
    facts: list[Fact] = []
    left_out: dict[str, LeftOut] = {}
    notes: list[str] = []

    def batches(self, size: int) -> Iterator[Batch]:
        """The facts and then the plays, about `size` rows at a time."""
        return in_batches(self.facts, [self.plays], size)


class HistoryStream(Struct):
    """A `History` of any size, to be taken once."""

    plays: Iterator[Plays]
    play_count: int
    facts: sorting.FactQueue
    left_out: dict[str, LeftOut]
    notes: list[str]
    # Whose the plays are.
    users: list[str]
    # The id of each MBID's track, which may be changed until the plays are taken.
    recordings: dict[str, str]
    # Of a library: the folders whose audio files are all in it. Otherwise None.
    folders: list[str] | None

    def batches(self, size: int) -> Iterator[Batch]:
        return in_batches(self.facts, self.plays, size)


def in_batches(facts: Iterable[Fact], stretches: Iterable[Plays], size: int) -> Iterator[Batch]:
    batch: Batch = []
    rows = 0
    for fact in facts:
        batch.append(fact)
        rows += sorting.rows_of(fact)
        if rows >= min(size, sorting.HELD_FACT_ROWS):
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch
    for plays in stretches:
        for start in range(0, len(plays), size):
            yield [plays if len(plays) <= size else plays.take(slice(start, start + size))]
        del plays  # before the next is made


def listed(sources: Any) -> Paths:
    """One source or many, as many."""
    return [sources] if isinstance(sources, str | PathLike) or is_frame(sources) else list(sources)


def read_history(
    paths: Paths, options: ReadOptions, now: float, progress: Progress | None = None
) -> History:
    """Read files, folders and archives of any known layout. `now` refuses future plays."""
    stream = _read(paths, ImportContext(options, now, Report()), progress, None)
    plays = next(stream.plays, packed_plays(pl.DataFrame()))
    return History(plays, list(stream.facts), stream.left_out, stream.notes)


@contextmanager
def stream_history(
    paths: Paths, options: ReadOptions, now: float, progress: Progress | None = None
) -> Iterator[HistoryStream]:
    """`read_history` in bounded memory. Every file is read and checked on entry."""
    with closing(Spill()) as spill:
        yield _read(paths, ImportContext(options, now, Report()), progress, spill)


def _read(
    sources: Paths, context: ImportContext, progress: Progress | None, spill: Spill | None
) -> HistoryStream:
    contents, columns, report = Contents(context, spill), context.options.columns, context.report
    for frame in filter(is_frame, sources):
        contents.read(Path(NAME), file_of(frame))
    for file in (it for it in sources if isinstance(it, File)):
        contents.read(Path(file.name), (plain for plain, _ in Unpacker(file).unpack(file)))
    paths = [it for it in sources if not (is_frame(it) or isinstance(it, File))]
    progress, others, folders = progress or (lambda done, total: None), [], []
    for path in map(Path, paths):
        if context.options.library and path.is_dir() and (songs := audio.audio_files(path)):
            contents.add_library(audio.read(path, songs, context, progress))
            folders.append(text_of(path))
        else:
            others.append(path)
    for path, files in files_of(others, progress):
        contents.read(path, files)
    for field in sorted(columns.keys() - context.mapped):
        raise UnreadableFile(f"--columns names {columns[field]!r}, which no file has")
    if not contents.rows:
        names = [*map(str, paths), *(it.name for it in sources if isinstance(it, File))]
        raise contents.nothing_in(", ".join(names[:PLACES_SHOWN]) or NAME)
    count, users = 0, pl.DataFrame(schema={"user": pl.String, LINE: pl.Int64})
    for some in map(contents.surviving, contents.plays.scan(users.columns)):
        count += len(some)
        users = pl.concat([users, some.select(users.columns)]).group_by("user").min()
    _note_lookalikes(names := users.sort(LINE)["user"].to_list(), report)
    recordings = {mbid: track_id_of(None, *name) for mbid, name in context.recordings.items()}
    stretches = map(packed_plays, map(contents.surviving, contents.plays.drain()))
    plays = map(partial(_joined, recordings), stretches)
    return HistoryStream(
        plays,
        count,
        contents.facts,
        report.left_out,
        report.notes,
        names,
        recordings,
        folders if context.options.library else None,
    )


def _joined(recordings: dict[str, str], plays: Plays) -> Plays:
    if recordings:
        plays.mentions = [(joined_id(it, recordings), *it[1:]) for it in plays.mentions]
    return plays


def _note_lookalikes(users: Iterable[str], report: Report) -> None:
    seen: dict[str, str] = {}
    for user in users:
        if (other := seen.setdefault(tidy(user).strip("."), user)) != user:
            report.note(f"the users {other!a} and {user!a} look alike, but are kept apart")
            return
