"""The `name:` ids that tracks had in store format 1, which programs may still hold."""

import re
from collections.abc import Iterable

from state.facts.batch import Mention
from state.facts.names import named_id, tidy, track_id_of

# Without one of these, folding a name only tidies it.
_may_differ = re.compile(r"[^\x00-\x7f]|[&;\[]|\s-\s|\([Ww]").search


def former_id(artist: str | None, title: str | None) -> str:
    return named_id(tidy(artist or ""), tidy(title or ""))


class FormerIds:
    """It learns from each new spelling. A program can only hold the id of one that came before."""

    def __init__(self) -> None:
        self.successors: dict[str, str] = {}

    def learn(self, mentions: Iterable[Mention]) -> None:
        for track_id, artist, title, _, _ in mentions:
            if track_id is None and _may_differ(f"{artist} {title}"):
                former, current = former_id(artist, title), track_id_of(None, artist, title)
                if former != current:
                    self.successors.setdefault(former, current)

    def renewed(self, mention: Mention) -> Mention:
        successor = self.successors.get(mention[0] or "")
        return mention if successor is None else (successor, *mention[1:])
