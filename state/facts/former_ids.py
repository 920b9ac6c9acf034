"""The `name:` ids that tracks had in store format 1, which programs may still hold."""

from collections.abc import Iterable, Sequence

from state.facts.batch import Mention
from state.facts.names import fold, fold_artist, named_id, tidy
from state.facts.naming import Naming


def former_id(artist: str | None, title: str | None) -> str:
    return named_id(tidy(artist or ""), tidy(title or ""))


class FormerIds:
    """It learns from each new spelling. A program can only hold the id of one that came before."""

    def __init__(self) -> None:
        self.successors: dict[str, str] = {}

    def learn(self, mentions: Iterable[Mention]) -> None:
        for track_id, artist, title, _, _ in mentions:
            if track_id is None:
                former = tidy(artist or ""), tidy(title or "")
                if former != (current := (fold_artist(artist or ""), fold(title or ""))):
                    self.successors.setdefault(named_id(*former), named_id(*current))

    def learn_many(self, mentions: Sequence[Mention]) -> Naming:
        """Also returns the names that it has folded."""
        naming = Naming.of_mentions(mentions)
        self.learn(mentions[at] for at in naming.respelled())
        return naming

    def renewed(self, mention: Mention) -> Mention:
        successor = self.successors.get(mention[0] or "")
        return mention if successor is None else (successor, *mention[1:])
