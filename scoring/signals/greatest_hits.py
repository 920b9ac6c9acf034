"""The hits of the session's artists, and of the artists played with them."""

import math

from scoring.request.query import Query
from scoring.signals.fast_sums import sum_pairs
from scoring.signals.shared import (
    add_hits,
    add_seed_artists,
    earlier_sessions,
    take_best_artists,
    take_items,
)
from scoring.signals.signal import Signal
from scoring.sums import Sums, add
from state.kernel import kernel
from state.tables import NONE, Tables
from topics.requests import Request


@kernel
def _add_same_artists(
    tables: Tables, query: Query, plays: int, depth: int, shares: bool, artists: Sums, tracks: Sums
) -> None:
    """count(t) for the artists of `h`; with `shares`, as in `cooccurrence.ArtistPart`."""
    add_seed_artists(query, plays, artists)
    playing = take_best_artists(tables, artists, plays, True)
    for artist in playing:
        about = tables.artists[artist.item]
        rarity = math.log(tables.totals.most_artist_sessions / about.sessions + 1)
        artist.score = rarity / about.track_sessions if shares else 1.0
    add_hits(tables, playing, depth, tracks)


@kernel
def _add_collocated(
    tables: Tables,
    query: Query,
    alpha: float,
    own: float,
    cosine: bool,
    limits: tuple[int, int, int, int, int],
    spare: Sums,
    artists: Sums,
    tracks: Sums,
) -> None:
    """count(t) × the similarity of its artist to those of `h` and, below α = 1, of `lth`."""
    plays, history, most, related, depth = limits
    add_seed_artists(query, plays, artists)
    current = take_best_artists(tables, artists, most, False)
    for session in earlier_sessions(tables, query, history if alpha < 1 else 0):
        for listen in tables.listens[session][-plays:]:
            if listen.artist != NONE:
                add(artists, listen.artist, 1.0)
    earlier = take_best_artists(tables, artists, most, False)
    for artist in current:
        add(artists, artist.item, alpha)
    for artist in earlier:
        add(artists, artist.item, 1 - alpha)
    weights = artists.values[: artists.state.size].copy()
    seeds = take_items(artists)
    for at in range(len(seeds) if cosine else 0):
        weights[at] /= math.sqrt(max(1, tables.artists[seeds[at]].sessions))
    sum_pairs(tables.artist_pairs, seeds, weights, spare, artists)
    for at in range(len(seeds)):
        add(artists, seeds[at], own * weights[at] * tables.artists[seeds[at]].sessions)
    for place in range(artists.state.size if cosine else 0):
        artists.values[place] /= math.sqrt(max(1, tables.artists[artists.items[place]].sessions))
    add_hits(tables, take_best_artists(tables, artists, related, True), depth, tracks)


class Sagh(Signal):
    """Same artists, greatest hits (Ueda's baseline): count(t), where the artist of t is in `h`."""

    reason = "a hit by an artist you are playing"
    shares = False

    def score(self, request: Request, tracks: Sums) -> None:
        limits = self.bounds.session_plays, self.bounds.tracks_per_artist
        artists = self.context.sums("artists")
        _add_same_artists(self.tables, self.query, *limits, self.shares, artists, tracks)


class Cagh(Signal):
    """Collocated artists, greatest hits (Ueda's baseline): count(t) × Σ sim(artist of t, b).

    b is each artist of `h`, and sim(a, b) = sessions with both / sqrt(sessions(a) × sessions(b)).
    """

    reason = "a hit by an artist often played with this music"

    def score(self, request: Request, tracks: Sums) -> None:
        self.add_collocated(1.0, 1.0, True, tracks)

    def add_collocated(self, alpha: float, own: float, cosine: bool, tracks: Sums) -> None:
        bounds, sums = self.bounds, self.context.sums
        sessions = bounds.session_plays, bounds.history_sessions
        limits = *sessions, bounds.seed_artists, bounds.related_artists, bounds.tracks_per_artist
        space = sums("artists", "pairs"), sums("artists")
        _add_collocated(self.tables, self.query, alpha, own, cosine, limits, *space, tracks)
