"""Finding the track that has a MusicBrainz id, among those that are known by name."""

import numpy as np

from state.facts.blake import stable_hashes
from state.facts.entries import Details
from state.facts.names import is_mbid
from state.state import State
from state.steps import Job

_TRACKS_AT_ONCE = 1000


def _mbid_of(details: Details | None) -> str:
    is_named = details is not None and details[0].startswith("name:")
    return str(details[4]) if details and is_named and is_mbid(details[4]) else ""


class Recordings:
    """Its index is made at the first call, and catches up at each."""

    def __init__(self, state: State) -> None:
        self._state = state
        # For each track: the hash of its MBID, and the version that this is of.
        self._hashes, self._versions = np.zeros(0, np.int64), np.zeros(0, np.uint32)

    def ids_of(self, mbids: list[str]) -> Job[dict[str, str]]:
        """Of several tracks with one MBID, a declared one is taken, and then the most heard."""
        tables, details_of = self._state.tables, self._state.catalogue.details_of
        if added := tables.length("tracks") - len(self._versions):
            self._hashes = np.pad(self._hashes, (0, added))
            self._versions = np.pad(self._versions, (0, added))
        changed = np.flatnonzero(self._versions != tables.track_versions)
        for start in range(0, len(changed), _TRACKS_AT_ONCE):
            some = changed[start : start + _TRACKS_AT_ONCE]
            self._hashes[some] = stable_hashes(list(map(_mbid_of, details_of(some))))
            self._versions[some] = tables.track_versions[some]
            yield
        tracks = np.flatnonzero(np.isin(self._hashes, stable_hashes(mbids)))
        about = tables.tracks[tracks]
        tracks = tracks[np.lexsort((about["tiebreak"], about["reach"], about["declared"]))]
        return {mbid: it[0] for it in details_of(tracks) if it and (mbid := _mbid_of(it))}
