"""Teaching users' models that keep their own state."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from state.facts.batch import Batch, messages_of
from state.facts.names import track_id_of
from topics.messages import Play, Playlist

SCHEMA = pl.Schema(
    {
        "user": pl.String,
        "track_id": pl.String,
        "artist": pl.String,
        "played_at": pl.Int64,
        "ms_played": pl.Int64,
        "skipped": pl.Boolean,
        "playlist": pl.String,
    }
)


def _rows(batch: Batch) -> Iterable[tuple]:
    def named(it: Any) -> tuple[str, str | None]:
        return track_id_of(it.track_id, it.artist, it.title), it.artist

    for it in messages_of(batch):
        if isinstance(it, Play):
            yield it.user, *named(it), it.played_at, it.ms_played, it.skipped, None
        elif isinstance(it, Playlist):
            yield from ((it.user, *named(track), None, None, None, it.id) for track in it.tracks)


class Learners:
    """Those of some models that have a method `learn`."""

    def __init__(self, models: Iterable[Any]) -> None:
        self._models = [it for it in models if hasattr(it, "learn")]

    def teach(self, batch: Batch) -> None:
        if self._models and (rows := list(_rows(batch))):
            frame = pl.DataFrame(rows, SCHEMA, orient="row")
            for model in self._models:
                model.learn(frame)
