"""Sending a history somewhere in batches, and saying what became of its rows."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from msgspec import Struct

from replay.reading import HistoryStream, LeftOut
from replay.reading.history import in_batches
from state.facts.batch import BATCH_ROWS, Batch, size_of
from state.facts.names import is_mbid
from streamer.library import KnownTracks, Library, is_file
from topics.messages import Fact
from topics.stats import Applied

Progress = Callable[[int, int], None]


class ImportSummary(Struct, kw_only=True):
    """Through Kafka, only the workers can tell new plays from old, and those counts are None."""

    # Usable plays in the files.
    read: int
    # Of those, the new ones and the ones that the store had.
    plays: int | None = None
    duplicates: int | None = None
    # New plays whose times were stamped in bulk. They count, and belong to no session.
    untimed: int | None = None
    # Playlists, tracks, tags, follows and the like in the files.
    facts: int
    left_out: dict[str, LeftOut]
    notes: list[str]
    # Tracks that were taken down, since their files have left a library's folder.
    gone: int = 0

    @classmethod
    def of(cls, history: HistoryStream) -> ImportSummary:
        facts, left_out = history.facts.count, history.left_out
        return cls(read=history.play_count, facts=facts, left_out=left_out, notes=history.notes)

    def count(self, applied: Applied | None) -> None:
        for field in ("plays", "duplicates", "untimed") if applied is not None else ():
            setattr(self, field, (getattr(self, field) or 0) + getattr(applied, field))


def import_history(
    history: HistoryStream,
    send: Callable[[Batch], Applied | None],
    batch_size: int = BATCH_ROWS,
    progress: Progress | None = None,
    known: KnownTracks | None = None,
) -> ImportSummary:
    summary = ImportSummary.of(history)
    if known and history.recordings:
        history.recordings |= known.ids_of_recordings(list(history.recordings))
    done, facts = 0, _facts(history, known, summary)
    for batch in in_batches(facts, history.plays, batch_size):
        summary.count(send(batch))
        done += sum(map(size_of, batch))
        del batch  # before the next is made
        if progress is not None:
            progress(done, summary.read + summary.facts + summary.gone)
    return summary


def _facts(
    history: HistoryStream, known: KnownTracks | None, summary: ImportSummary
) -> Iterable[Fact]:
    files: list[Any] = [] if history.folders is None else list(filter(is_file, history.facts))
    if not files:
        return history.facts
    folders = tuple(f"{it.rstrip('/')}/" for it in history.folders or ())
    if folders and not known:
        summary.notes.append("through Kafka, files that are gone are not dropped: use --url")
    mbids = [it.uri for it in files if is_mbid(it.uri)]
    recordings = known.ids_of_recordings(mbids) if known and mbids else {}
    library = Library(
        files, known.declared() if known else (), recordings, lambda it: it.startswith(folders)
    )
    summary.gone = len(gone := list(library.gone()))
    facts: Iterable[Any] = history.facts
    return chain((library.place_of(it)[1] if is_file(it) else it for it in facts), gone)
