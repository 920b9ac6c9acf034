"""Finding tracks by a name that a person typed."""

import difflib
import string
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from scoring.browse import Browser
from state.facts.entries import Details
from state.facts.names import fold
from state.state import State
from state.steps import Job, Steps
from state.tables import NONE
from topics.requests import Recommendation

_CLOSE_ENOUGH = 0.6
_NEAR_MATCH_POOL = 200
_MOST_WORDS = 12
# Comparing two names takes the product of their lengths, so only this much of each counts.
_MOST_COMPARED = 120
_NAMES_FOLDED_AT_ONCE = 200
_NAMES_IN_BLOCK = 2000
_TRIGRAM_BITS = 18
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
# Of some names, one to a line: the places of those that match, and how well.
_Matcher = Callable[[str], tuple[np.ndarray, np.ndarray]]


def _words(text: str) -> list[str]:
    """Without accents and punctuation, which people leave out when they search."""
    if not text.isascii():
        text = "".join(
            c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
        )
    return [word.translate(_NO_PUNCTUATION) or word for word in text.split() if word != "-"]


def _codes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _trigrams(codes: np.ndarray) -> np.ndarray:
    """A hash of each three characters in a row."""
    return ((codes[:-2] * 1201 + codes[1:-1]) * 1201 + codes[2:]) * 0x9E3779B1 >> 32 - _TRIGRAM_BITS


def _closeness(phrase: str, name: str) -> float:
    """Against the whole name, its start and its end: the artist or the title may be missing."""
    name, size = name.strip(), len(phrase)
    parts = {name[: 2 * _MOST_COMPARED], name[:size], name[-size:]}
    return max(difflib.SequenceMatcher(None, phrase, part).ratio() for part in parts)


def _searchable(details: Details | None) -> str:
    if details is None:
        return ""
    track_id, artist, title, *_ = details
    words = _words(f"{fold(artist or '')} {fold(title or track_id)}")
    return f" {' '.join(words)} "


def _holding(words: list[str]) -> _Matcher:
    """Whole words count most, and then those that a word of the name starts with."""
    exact = f" {' '.join(words)} "
    parts = [f" {word} " for word in words] + [f" {word}" for word in words]

    def match(lines: str) -> tuple[np.ndarray, np.ndarray]:
        names = lines.split("\n") if all(word in lines for word in words) else []
        places: Sequence[int] = range(len(names))
        for word in words:
            places = [at for at in places if word in names[at]]
        found = [names[at] for at in places]
        fits = np.array([name == exact for name in found], np.int64)
        for part in parts if found else ():
            fits += [part in name for name in found]
        return np.array(places, np.int64), fits

    return match


def _sharing(phrase: str) -> _Matcher:
    wanted = np.zeros(1 << _TRIGRAM_BITS, bool)
    wanted[_trigrams(_codes(phrase if len(phrase) > 2 else f" {phrase}"))] = True

    def match(lines: str) -> tuple[np.ndarray, np.ndarray]:
        codes = _codes(lines)
        ends, places = (
            np.flatnonzero(codes == ord("\n")),
            np.flatnonzero(wanted.take(_trigrams(codes))),
        )
        return np.unique(ends.searchsorted(places), return_counts=True)

    return match


class Searcher:
    """It works in steps, between which the state may change and other searches may run."""

    def __init__(self, state: State, browser: Browser) -> None:
        self._state, self._browser = state, browser
        # Each track's searchable name as a line of a block, and the version that this is of.
        self._blocks: list[bytes] = []
        self._versions = np.zeros(0, np.uint32)

    def search(self, text: str, n: int, viewer: str | None) -> Job[list[Recommendation]]:
        """Tracks that hold every word, most heard first; failing those, the nearest names."""
        words = _words(fold(text))[:_MOST_WORDS]
        if not words:
            return []
        yield from self._index()
        if found := (yield from self._best(_holding(words), n, viewer)):
            return [Recommendation(1.0, *details) for details in found]
        phrase, scored = " ".join(words)[:_MOST_COMPARED], []
        for details in (yield from self._best(_sharing(phrase), max(n, _NEAR_MATCH_POOL), viewer)):
            if (score := _closeness(phrase, _searchable(details))) >= _CLOSE_ENOUGH:
                scored.append(Recommendation(score, *details))
            yield
        scored.sort(key=lambda it: -it.score)
        return [it for it in scored[:n] if self._state.catalogue.track_named(it.track_id) != NONE]

    def _best(self, match: _Matcher, count: int, viewer: str | None) -> Job[list[Details]]:
        """The best matches that the viewer may see. Of equals, the most heard."""
        tables = self._state.tables
        best = fits = versions = np.zeros(0, np.int64)
        for number, block in enumerate(self._blocks):
            found, fit = match(block.decode())
            if len(found):
                found += number * _NAMES_IN_BLOCK
                visible = self._browser.visible(found, viewer)
                best, versions = (
                    np.append(best, visible),
                    np.append(versions, self._versions[visible]),
                )
                fits = np.append(fits, fit[found.searchsorted(visible)])
                about = tables.tracks[best]
                order = np.lexsort((about["tiebreak"], about["reach"], fits))[::-1][:count]
                best, fits, versions = best[order], fits[order], versions[order]
            yield
        # By now, a row may be another track's.
        kept = best[tables.track_versions[best] == versions]
        return list(filter(None, self._state.catalogue.details_of(kept)))

    def _index(self) -> Steps:
        """Fold the names of the tracks that have changed."""
        tables = self._state.tables
        if added := tables.length("tracks") - len(self._versions):
            self._versions = np.pad(self._versions, (0, added))
            self._blocks += [b""] * (len(self._versions) // _NAMES_IN_BLOCK + 1 - len(self._blocks))
        changed = np.flatnonzero(self._versions != tables.track_versions)
        for run in np.split(changed, np.flatnonzero(np.diff(changed // _NAMES_IN_BLOCK)) + 1):
            for start in range(0, len(run), _NAMES_FOLDED_AT_ONCE):
                some = run[start : start + _NAMES_FOLDED_AT_ONCE]
                if len(some := some[self._versions[some] != tables.track_versions[some]]):
                    self._fold(some)
                yield

    def _fold(self, tracks: np.ndarray) -> None:
        """They are of one block, and in order."""
        number, places = tracks.item(0) // _NAMES_IN_BLOCK, (tracks % _NAMES_IN_BLOCK).tolist()
        lines = self._blocks[number].split(b"\n")
        lines += [b""] * (places[-1] + 1 - len(lines))
        for at, details in zip(places, self._state.catalogue.details_of(tracks), strict=True):
            lines[at] = _searchable(details).encode()
        self._blocks[number] = b"\n".join(lines)
        self._versions[tracks] = self._state.tables.track_versions[tracks]
