"""The hits of the artists that a user plays, and of their like."""

from scoring.signals.greatest_hits import Cagh
from scoring.sums import Sums
from topics.requests import Request


class FavoriteArtists(Cagh):
    """Kamehkhosh, eq. 5 and 6: α × CAGH over the artists of `h` + (1 − α) × that over `lth`'s.

    The paper's sim(a, b) is the number of sessions that hold both, which favours whoever is
    popular. `similarity` and `own_artist` can lean it towards the user's own artists.
    """

    reason = "a hit by one of your artists, or by one played with them"

    def score(self, request: Request, tracks: Sums) -> None:
        mine = self.settings.paper.favorite_artists
        cosine = mine.similarity == "cosine"
        self.add_collocated(float(mine.alpha), float(mine.own_artist), cosine, tracks)
