"""Finding tracks by a name that a person typed."""

import difflib
import heapq
import threading
import unicodedata
from typing import Any

import numpy as np

from state.names import fold
from state.state import State
from state.tables import NONE
from topics.requests import Recommendation

_CLOSE_ENOUGH = 0.6
_NEAR_MATCH_POOL = 200


def _plain(text: str) -> str:
    """Without accents, which people leave out when they search."""
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


class Searcher:
    """It only reads, so another thread may search while the engine's goes on."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._version = NONE
        self._names: Any = None
        self._indexed: list[Any] = []
        self._lock = threading.Lock()

    def search(self, text: str, n: int) -> list[Recommendation]:
        """Tracks that hold every word, most heard first; failing those, the nearest names."""
        words = [word for word in _plain(fold(text)).split() if word != "-"][:12]
        if not words:
            return []
        with self._lock:
            names, details = self._index(), self._indexed
        about = self._state.tables.tracks

        def holding(parts: list[str]) -> np.ndarray:
            return sum(names.str.contains(part, literal=True).to_numpy() * 1 for part in parts)  # type: ignore[return-value]

        def most_heard(tracks: np.ndarray, first: np.ndarray) -> list[int]:
            order = np.lexsort((about["tiebreak"][tracks], about["reach"][tracks], first[tracks]))
            return tracks[order[::-1][: max(n, _NEAR_MATCH_POOL)]].tolist()

        phrase = " ".join(words)
        if len(found := np.flatnonzero(holding(words) == len(words))):
            whole = holding([f" {word} " for word in words] + [f" {word}" for word in words])
            exact = (names == f" {phrase} ").to_numpy()
            return [
                Recommendation(1.0, *details[track])
                for track in most_heard(found, whole + exact)[:n]
            ]
        pieces = names.str.extract_many(
            list({phrase[at : at + 3] for at in range(len(phrase) - 2)} or words), overlapping=True
        )
        shared = pieces.list.len().to_numpy()
        scored = (
            (self._closeness(phrase, names[track]), track)
            for track in most_heard(np.flatnonzero(shared), shared)
        )
        best = heapq.nlargest(n, scored, key=lambda it: it[0])
        return [
            Recommendation(score, *details[track])
            for score, track in best
            if score >= _CLOSE_ENOUGH
        ]

    @staticmethod
    def _closeness(phrase: str, name: str) -> float:
        """Against the whole name, its start and its end: the artist or the title may be missing."""
        name, size = name.strip(), len(phrase)
        parts = {name, name[:size], name[-size:]}
        return max(difflib.SequenceMatcher(None, phrase, part).ratio() for part in parts)

    def _index(self) -> Any:
        """The searchable name of each track. Only tracks that have changed are folded again."""
        import polars as pl  # slow to load, and most workers never search

        catalogue = self._state.catalogue
        if self._version != catalogue.version:
            known, self._version = self._indexed, catalogue.version
            self._indexed = catalogue.details[: self._state.tables.length("tracks")]
            known = known + [()] * (len(self._indexed) - len(known))
            changed = [at for at, it in enumerate(self._indexed) if it is not known[at]]
            names = pl.Series(dtype=pl.String) if self._names is None else self._names
            names = names.extend_constant("", len(known) - len(names))
            texts = [self._searchable(self._indexed[at]) for at in changed]
            self._names = names.scatter(changed, texts) if changed else names
        return self._names

    @staticmethod
    def _searchable(details: Any) -> str:
        if details is None:
            return ""
        track_id, artist, title, *_ = details
        words = _plain(f"{fold(artist or '')} {fold(title or track_id)}").split()
        return f" {' '.join(word for word in words if word != '-')} "
