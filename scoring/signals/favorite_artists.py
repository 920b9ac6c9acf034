"""The hits of the artists that a user plays, and of their like."""

from scoring.signals.greatest_hits import Cagh
from scoring.sums import Sums
from topics.requests import Request


class FavoriteArtists(Cagh):
    """Kamehkhosh, eq. 5 and 6: α × CAGH over the artists of `h` + (1 − α) × that over `lth`'s.

    Here sim(a, b) is the number of sessions that hold both, and sim(a, a) is sessions(a).
    """

    reason = "a hit by one of your artists, or by one played with them"

    def score(self, request: Request, tracks: Sums) -> None:
        self.add_collocated(float(self.settings.paper.favorite_artists.alpha), False, tracks)
