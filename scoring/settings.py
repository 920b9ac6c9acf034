"""Everything that decides what the engine answers."""

from msgspec import Struct

from state.settings import Bound, TableSettings


class KnnSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each of these changes results."""

    # k: how many of the most similar sessions vote.
    neighbours: Bound = 300
    # m: how many of a track's most recent sessions are considered.
    sessions_per_track: Bound = 500


class EngineSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each of these changes results."""

    tables: TableSettings = TableSettings()
    knn: KnnSettings = KnnSettings()
    # A file of weights from `segue train`, in place of the shipped ones.
    ranker: str | None = None
    # Recommend only tracks that a `track` message has declared.
    declared_only: bool = False
    # Fill short lists from the fallbacks.
    padding: bool = True
