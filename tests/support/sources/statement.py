"""What an oracle gives back: each feature by name, in the four parts that a source declares."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Statement:
    # Each kind of vote is a Counter, of tracks or of artists.
    track_votes: dict = field(default_factory=dict)
    artist_votes: dict = field(default_factory=dict)
    # Each fact is a function of a track.
    facts: dict = field(default_factory=dict)
    context: dict = field(default_factory=dict)
    track_priors: dict = field(default_factory=dict)
    artist_priors: dict = field(default_factory=dict)

    def __or__(self, other):
        return Statement(**{part: mine | vars(other)[part] for part, mine in vars(self).items()})


def summed(votes):
    """Pairs of a name and an amount, added up by name. A vote for None is lost."""
    sums = Counter()
    for name, amount in votes:
        if name is not None and amount:
            sums[name] += amount
    return sums


def by_artist(plain, track_votes):
    return summed((plain.artist[track], amount) for track, amount in track_votes.items())
