"""The hits of the session's artists, and of the artists played with them."""

import math

from scoring.query import Query
from scoring.signals.shared import (
    add_at,
    add_hits,
    add_partners,
    add_seed_artists,
    earlier_sessions,
    exactly,
    take_best_artists,
)
from scoring.signals.signal import Signal
from scoring.sums import Sums, add, clear
from state.kernel import kernel, routine
from state.rows import Array
from state.tables import NONE, Tables
from topics.requests import Request


@kernel
def add_same_artists(
    tables: Tables, query: Query, plays: int, depth: int, shares: bool, artists: Sums, tracks: Sums
) -> None:
    """count(t) for the artists of `h`; with `shares`, as in `cooccurrence.ArtistPart`."""
    add_seed_artists(query, plays, artists)
    for artist in artists.items[: artists.state.size]:
        about, weight = tables.artists[artist], 1.0
        if about.sessions:
            if shares:
                rarity = math.log(tables.totals.most_artist_sessions / about.sessions + 1)
                weight = rarity / about.track_sessions
            add_hits(tables, artist, weight, depth, tracks)
    clear(artists)


@routine
def _add_similar(tables: Tables, seeds: Array, share: float, cosine: bool, artists: Sums) -> None:
    """Add share × the sessions that hold both a seed and each artist, itself included."""
    for seed in seeds:
        sessions = tables.artists[seed.item].sessions
        if sessions and share:
            weight = exactly(share / math.sqrt(sessions), 32) if cosine else exactly(share, 26)
            add_partners(tables.artist_pairs, seed.item, weight, artists)
            artists.state.size = add_at(artists, artists.state.size, seed.item, weight * sessions)


@kernel
def add_collocated_artists(
    tables: Tables,
    query: Query,
    alpha: float,
    cosine: bool,
    limits: tuple[int, int, int, int, int],
    artists: Sums,
    tracks: Sums,
) -> None:
    """count(t) × the similarity of its artist to those of `h` and, below α = 1, of `lth`."""
    plays, history, seeds, related, depth = limits
    add_seed_artists(query, plays, artists)
    current = take_best_artists(tables, artists, seeds, False)
    for session in earlier_sessions(tables, query, history if alpha < 1 else 0):
        for listen in tables.listens[session][-plays:]:
            if listen.artist != NONE:
                add(artists, listen.artist, 1.0)
    earlier = take_best_artists(tables, artists, seeds, False)
    _add_similar(tables, current, alpha, cosine, artists)
    _add_similar(tables, earlier, 1 - alpha, cosine, artists)
    for place in range(artists.state.size if cosine else 0):
        artists.values[place] /= math.sqrt(max(1, tables.artists[artists.items[place]].sessions))
    for artist in take_best_artists(tables, artists, related, True):
        add_hits(tables, artist.item, artist.score, depth, tracks)


class Sagh(Signal):
    """Same artists, greatest hits (Ueda's baseline): count(t), where the artist of t is in `h`."""

    reason = "a hit by an artist you are playing"
    shares = False

    def score(self, request: Request, tracks: Sums) -> None:
        limits = self.bounds.session_plays, self.bounds.tracks_per_artist
        artists = self.context.sums("artists")
        add_same_artists(self.tables, self.query, *limits, self.shares, artists, tracks)


class Cagh(Signal):
    """Collocated artists, greatest hits (Ueda's baseline): count(t) × Σ sim(artist of t, b).

    b is each artist of `h`, and sim(a, b) = sessions with both / sqrt(sessions(a) × sessions(b)).
    """

    reason = "a hit by an artist often played with this music"

    def score(self, request: Request, tracks: Sums) -> None:
        self.add_collocated(1.0, True, tracks)

    def add_collocated(self, alpha: float, cosine: bool, tracks: Sums) -> None:
        bounds, artists = self.bounds, self.context.sums("artists")
        sessions = bounds.session_plays, bounds.history_sessions
        limits = *sessions, bounds.seed_artists, bounds.related_artists, bounds.tracks_per_artist
        add_collocated_artists(self.tables, self.query, alpha, cosine, limits, artists, tracks)
