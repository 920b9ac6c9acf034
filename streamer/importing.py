"""Sending a history somewhere in batches, and saying what became of its rows."""

from collections.abc import Callable

from msgspec import Struct

from replay.reading import History, LeftOut
from state.facts.batch import Batch, Plays
from topics.stats import Applied

Progress = Callable[[int, int], None]

_LEAST_BATCH = 500_000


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
    history: History,
    send: Callable[[Batch], Applied | None],
    batch_size: int | None = None,
    progress: Progress | None = None,
) -> ImportSummary:
    summary = ImportSummary(
        read=len(history.plays),
        facts=len(history.facts),
        left_out=history.left_out,
        notes=history.notes,
    )
    # Each batch looks its names up again, so a large log goes in larger ones.
    batch_size = batch_size or max(_LEAST_BATCH, len(history.plays) // 20)
    done = 0
    for batch in history.batches(batch_size):
        if (counts := send(batch)) is not None:
            for field in ("plays", "duplicates", "untimed"):
                setattr(summary, field, (getattr(summary, field) or 0) + getattr(counts, field))
        done += sum(len(part) if isinstance(part, Plays) else 1 for part in batch)
        if progress is not None:
            progress(done, summary.read + summary.facts)
    return summary
