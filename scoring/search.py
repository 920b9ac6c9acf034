"""Finding tracks by a name that a person typed."""

import difflib
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from scoring.browse import Browser
from state.facts.names import fold
from state.state import State
from state.steps import Job, Steps
from topics.requests import Recommendation

_CLOSE_ENOUGH = 0.6
_NEAR_MATCH_POOL = 200
_MOST_WORDS = 12
# Comparing two names takes the product of their lengths, so only this much of each counts.
_MOST_COMPARED = 120
_NAMES_FOLDED_AT_ONCE = 200
_NAMES_READ_AT_ONCE = 2000
_TRIGRAM_BITS = 18
# Of some tracks: those that match, and how well.
_Matcher = Callable[[range], tuple[np.ndarray, np.ndarray]]


def _words(text: str) -> list[str]:
    """Without accents, which people leave out when they search."""
    if not text.isascii():
        text = "".join(
            c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
        )
    return [word for word in text.split() if word != "-"]


def _trigrams(text: str) -> np.ndarray:
    """A hash of the three characters that start at each place."""
    codes = np.frombuffer((text + "\n\n").encode("utf-32-le", "surrogatepass"), np.uint32)
    return ((codes[:-2] * 1201 + codes[1:-1]) * 1201 + codes[2:]) * 0x9E3779B1 >> 32 - _TRIGRAM_BITS


def _closeness(phrase: str, name: str) -> float:
    """Against the whole name, its start and its end: the artist or the title may be missing."""
    name, size = name.strip(), len(phrase)
    parts = {name[: 2 * _MOST_COMPARED], name[:size], name[-size:]}
    return max(difflib.SequenceMatcher(None, phrase, part).ratio() for part in parts)


class Searcher:
    """It works in steps, between which the state may change and other searches may run."""

    def __init__(self, state: State, browser: Browser) -> None:
        self._state, self._browser = state, browser
        # Each track's searchable name, and the version of its details that this is of.
        self._names: list[str] = []
        self._versions = np.zeros(0, np.int64)

    def search(self, text: str, n: int, viewer: str | None) -> Job[list[Recommendation]]:
        """Tracks that hold every word, most heard first; failing those, the nearest names."""
        words = _words(fold(text))[:_MOST_WORDS]
        if not words:
            return []
        yield from self._index()
        tracks = yield from self._best(self._holding(words), n, viewer)
        scored = [(1.0, track) for track in tracks]
        if not tracks:
            phrase = " ".join(words)[:_MOST_COMPARED]
            pool = yield from self._best(self._sharing(phrase), max(n, _NEAR_MATCH_POOL), viewer)
            for track in pool:
                if (score := _closeness(phrase, self._names[track])) >= _CLOSE_ENOUGH:
                    scored.append((score, track))
                yield
            scored.sort(key=lambda it: -it[0])
        details = self._state.catalogue.details
        return [self._browser.track(track, score) for score, track in scored[:n] if details[track]]

    def _holding(self, words: list[str]) -> _Matcher:
        """Whole words count most, and then those that a word of the name starts with."""
        names, exact = self._names, f" {' '.join(words)} "
        parts = [f" {word} " for word in words] + [f" {word}" for word in words]

        def match(tracks: Any) -> tuple[np.ndarray, np.ndarray]:
            for word in words:
                tracks = [track for track in tracks if word in names[track]]
            found = [names[track] for track in tracks]
            fits = np.array([name == exact for name in found], np.int64)
            for part in parts if found else ():
                fits += [part in name for name in found]
            return np.array(tracks, np.int64), fits

        return match

    def _sharing(self, phrase: str) -> _Matcher:
        wanted = np.zeros(1 << _TRIGRAM_BITS, bool)
        wanted[_trigrams(phrase if len(phrase) > 2 else f" {phrase}")[:-2]] = True

        def match(tracks: range) -> tuple[np.ndarray, np.ndarray]:
            names = self._names[tracks.start : tracks.stop]
            ends = np.fromiter(map(len, names), np.int64).cumsum()
            places = np.flatnonzero(wanted.take(_trigrams("".join(names))))
            found, shared = np.unique(ends.searchsorted(places, "right"), return_counts=True)
            return found + tracks.start, shared

        return match

    def _best(self, match: _Matcher, count: int, viewer: str | None) -> Job[list[int]]:
        """The best matches that the viewer may see. Of equals, the most heard."""
        best = fits = np.zeros(0, np.int64)
        for start in range(0, len(self._names), _NAMES_READ_AT_ONCE):
            found, fit = match(range(start, min(start + _NAMES_READ_AT_ONCE, len(self._names))))
            if len(found):
                visible = self._browser.visible(found, viewer)
                best, fits = (
                    np.append(best, visible),
                    np.append(fits, fit[found.searchsorted(visible)]),
                )
                about = self._state.tables.tracks[best]
                order = np.lexsort((about["tiebreak"], about["reach"], fits))[::-1][:count]
                best, fits = best[order], fits[order]
            yield
        return best.tolist()

    def _index(self) -> Steps:
        """Fold the names of the tracks that have changed."""
        tables, details = self._state.tables, self._state.catalogue.details
        if added := tables.length("tracks") - len(self._names):
            self._names += [""] * added
            self._versions = np.pad(self._versions, (0, added))
        changed = np.flatnonzero(self._versions != tables.track_versions)
        for start in range(0, len(changed), _NAMES_FOLDED_AT_ONCE):
            some = changed[start : start + _NAMES_FOLDED_AT_ONCE]
            for track in some[self._versions[some] != tables.track_versions[some]].tolist():
                self._names[track] = self._searchable(details[track])
            self._versions[some] = tables.track_versions[some]
            yield

    @staticmethod
    def _searchable(details: Any) -> str:
        if details is None:
            return ""
        track_id, artist, title, *_ = details
        words = _words(f"{fold(artist or '')} {fold(title or track_id)}")
        return f" {' '.join(words)} "
