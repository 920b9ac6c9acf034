"""Sending a history somewhere in batches, and saying what became of its rows."""

from collections.abc import Callable

from msgspec import Struct

from replay.reading import HistoryStream, LeftOut
from state.facts.batch import BATCH_ROWS, Batch, size_of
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


def import_history(
    history: HistoryStream,
    send: Callable[[Batch], Applied | None],
    batch_size: int = BATCH_ROWS,
    progress: Progress | None = None,
) -> ImportSummary:
    summary = ImportSummary(
        read=history.play_count,
        facts=history.facts.count,
        left_out=history.left_out,
        notes=history.notes,
    )
    done = 0
    for batch in history.batches(batch_size):
        if (counts := send(batch)) is not None:
            for field in ("plays", "duplicates", "untimed"):
                setattr(summary, field, (getattr(summary, field) or 0) + getattr(counts, field))
        done += sum(map(size_of, batch))
        del batch  # before the next is made
        if progress is not None:
            progress(done, summary.read + summary.facts)
    return summary
