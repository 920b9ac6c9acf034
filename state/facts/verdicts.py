"""The tracks and artists that each listener loves or bans. The catalogue need not have them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from state.facts.declarations import subject_of
from state.facts.ledger import Ledger, Rivals, key_of, with_word
from state.facts.names import stable_hash
from state.steps import Job
from topics.messages import Ban, Love, Unmark, Verdict

# What is kept of a message. An `unmark` leaves no name.
Word = Love | Ban | None
# Of several in one millisecond, the strongest holds.
_STRENGTHS = {Love: 0, type(None): 1, Ban: 2}
_KINDS = (Love, "track"), (Love, "artist"), (Ban, "track"), (Ban, "artist")
LOVED_TRACKS, LOVED_ARTISTS, BANNED_TRACKS, BANNED_ARTISTS = range(len(_KINDS))


class Hashes(NamedTuple):
    """A listener's verdicts: the `stable_hash` of each track's id, or artist's folded name."""

    # By kind, and then rising.
    values: np.ndarray
    # Where each kind starts, and where the last one ends.
    bounds: list[int]

    def changed(self, word: Word, sign: int) -> Hashes:
        """With a verdict added or, with a negative sign, removed."""
        if word is None:
            return self
        (kind, value), (values, bounds) = _hash_of(word), self
        place = bounds[kind] + values[bounds[kind] : bounds[kind + 1]].searchsorted(value)
        values = np.insert(values, place, value) if sign > 0 else np.delete(values, place)
        return Hashes(values, [it + sign * (at > kind) for at, it in enumerate(bounds)])


NO_HASHES = Hashes(np.zeros(0, np.int64), [0] * (len(_KINDS) + 1))


def holding(rivals: Rivals[Word]) -> Word:
    return max(rivals, key=lambda it: (_STRENGTHS[type(it[1])], it[0]))[1] if rivals else None


class Verdicts:
    def __init__(self) -> None:
        # What is stored, by a hash of the listener and the subject. A snapshot shares the values.
        self.said: dict[int, Rivals[Word]] = {}
        # By listener: the keys under which a message names them.
        self._keys: dict[str, set[int]] = {}
        # Of those who have asked for a list.
        self._hashes: dict[str, Hashes] = {}

    def reindex(self) -> None:
        for key, rivals in self.said.items():
            for _, word in rivals:
                if word is not None:
                    self._keys.setdefault(str(word.user), set()).add(key)

    def note(
        self, message: Love | Ban | Unmark, stamp: int, ledger: Ledger, in_order: bool
    ) -> bool:
        """Did what holds change?"""
        key, word = _key_of(message), None if isinstance(message, Unmark) else message
        rivals = with_word(self.said.get(key, ()), stamp, word)
        return self._put(str(message.user), key, () if in_order and not word else rivals, ledger)

    def forgetting(self, user: str, ledger: Ledger, step: int) -> Job[bool]:
        """Erase what a listener's tombstone covers."""
        self._hashes.pop(user, None)
        changed = False
        for count, key in enumerate(list(self._keys.get(user, ())), 1):
            changed |= self._put(user, key, self.said[key], ledger)
            if count % step == 0:
                yield
        return changed

    def _put(self, user: str, key: int, rivals: Rivals[Word], ledger: Ledger) -> bool:
        before, keys = holding(self.said.pop(key, ())), self._keys.pop(user, set())
        if rivals := tuple(it for it in rivals if not ledger.erases(user, it[0])):
            self.said[key] = rivals
        (keys.add if any(word for _, word in rivals) else keys.discard)(key)
        after, hashes = holding(rivals), self._hashes.pop(user, None)
        if keys:
            self._keys[user] = keys
            if hashes:
                self._hashes[user] = hashes.changed(before, -1).changed(after, 1)
        return after != before

    def count_with(self, user: str, messages: list[Verdict]) -> tuple[int, int]:
        """How many subjects a listener has, and how many these messages would add."""
        keys = self._keys.get(user, set())
        return len(keys), len(set(map(_key_of, messages)) - keys)

    def of(self, user: str) -> list[Love | Ban]:
        words = (holding(self.said[key]) for key in sorted(self._keys.get(user, ())))
        return list(filter(None, words))

    def by_listener(self) -> Iterator[list[Love | Ban]]:
        """Each one's are as they are when their turn comes."""
        return map(self.of, list(self._keys))

    def hashes_of(self, user: str | None) -> Hashes:
        if user not in self._keys:
            return NO_HASHES
        if user not in self._hashes:
            kinds, values = (
                np.array(sorted(map(_hash_of, self.of(user))), np.int64).reshape(-1, 2).T
            )
            self._hashes[user] = Hashes(values, kinds.searchsorted(range(len(_KINDS) + 1)).tolist())
        return self._hashes[user]


def _hash_of(verdict: Love | Ban) -> tuple[int, int]:
    """Its kind, and its subject's hash."""
    about, _, name = subject_of(verdict).partition(":")
    return _KINDS.index((type(verdict), about)), stable_hash(name)


def _key_of(message: Verdict) -> int:
    return key_of(message.user, subject_of(message))
