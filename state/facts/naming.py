"""`names` for many tracks at once."""

from collections.abc import Sequence
from typing import NamedTuple

from state.facts.batch import Mention
from state.facts.blake import stable_hashes
from state.facts.names import NAMED, fold, fold_artist


class Naming(NamedTuple):
    """Some tracks' artists and titles as given and as folded, and the `named_id` of each pair."""

    given_artists: list[str]
    given_titles: list[str]
    artists: list[str]
    titles: list[str]
    ids: list[str]

    @classmethod
    def of(cls, artists: list[str], titles: list[str], known: Naming | None = None) -> Naming:
        """`known` is returned if it has the same names."""
        if known and (known.given_artists, known.given_titles) == (artists, titles):
            return known
        folded = list(map(fold_artist, artists)), list(map(fold, titles))
        hashes = stable_hashes(list(map("\n".join, zip(*folded, strict=True))))
        digits = hashes.astype(">i8").tobytes().hex(" ", 8).split()
        return cls(artists, titles, *folded, [NAMED + it for it in digits])

    @classmethod
    def of_mentions(cls, mentions: Sequence[Mention]) -> Naming:
        return cls.of([it[1] or "" for it in mentions], [it[2] or "" for it in mentions])

    def take(self, places: list[int]) -> Naming:
        return Naming(*([column[at] for at in places] for column in self))

    def respelled(self) -> list[int]:
        """The places of the names that lose more than their case."""
        return [
            at
            for at, (artist, title, by, called, _) in enumerate(zip(*self, strict=True))
            if artist.casefold() != by or title.casefold() != called
        ]
