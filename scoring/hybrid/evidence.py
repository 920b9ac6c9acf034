"""What one request has found out about its candidate tracks and their artists."""

from typing import NamedTuple

import numpy as np

from state.kernel import routine
from state.rows import Array, Record
from state.table import Column, Single, Table, record
from state.tables import NONE

# The sources' bounds keep a request well below these. Past them, evidence goes to a spare slot.
MOST_CANDIDATES = 4096
MOST_ARTISTS = 2048
MOST_NEIGHBOURS = 2048
SEEDS = 50


class _TrackEvidence(NamedTuple):
    """Other listeners' sessions, then this listener's. The anchor is the newest seed they hold."""

    next: int  # played right after the last track
    next_in_order: int  # the same, where the tracks before also match
    aligned: int  # as far after an earlier seed as the next track will be
    after: int  # co-occurrence, after the anchor
    before: int  # co-occurrence, before the anchor
    knn: int  # in a similar session
    fresh_knn: int  # the same, favouring the last weeks
    own_next: int
    own_next_in_order: int
    own_aligned: int
    own_after: int
    own_before: int
    own_knn: int
    own_by_artist: int  # their plays of it, if it is by an artist of the last seeds
    own_recent: int  # their latest plays
    hit: int  # high among the hits of a likely artist


class _ArtistEvidence(NamedTuple):
    in_session: int
    in_session_lately: int
    follows: int  # the next other artist, in other listeners' sessions
    near: int  # in similar sessions
    own_follows: int
    own_near: int
    own_recent: int
    own_lately: int


class _Context(NamedTuple):
    """Features of the request, the same for every candidate."""

    session_length: int
    session_over: int
    stored: int
    discover: int
    artist_run: int
    stays_with_artist: int
    stays_lately: int
    seeds_heard: int
    seeds_known: int
    seeds_repeated: int
    last_known: int
    last_has_artist: int
    last_reach: int
    last_plays: int
    last_artist_tracks: int
    last_artist_plays: int
    in_known_order: int
    in_own_order: int
    neighbours: int
    best_similarity: int
    history: int
    history_age: int
    habit_of_staying: int
    habit_of_repeating: int
    total_next: int
    total_own_next: int
    total_knn: int
    total_own_knn: int


def numbered(names: type) -> object:
    return names(*range(len(names._fields)))  # type: ignore[attr-defined]


TRACK: _TrackEvidence = numbered(_TrackEvidence)  # type: ignore[assignment]
ARTIST: _ArtistEvidence = numbered(_ArtistEvidence)  # type: ignore[assignment]
CONTEXT: _Context = numbered(_Context)  # type: ignore[assignment]
TRACK_KINDS, ARTIST_KINDS, CONTEXT_FEATURES = len(TRACK), len(ARTIST), len(CONTEXT)

# `back` is how many seeds ago it was last played, counted from 1; 0 if it is no seed.
CANDIDATE = record(track="i4", artist="i4", back="i2", repeats="i2", artist_slot="i4")
NEIGHBOUR = record(
    session="i4", position="i4", back="i2", in_order="i2", trust="f4", age="f4", own="?"
)


class Evidence(Table):
    used = Single(
        record(candidates="i8", artists="i8", neighbours="i8", shortlisted="i8", clock="i8")
    )
    # Slot 0 of each kind is the spare.
    track_slots = Column("u2", per="tracks")
    artist_slots = Column("u2", per="artists")
    session_slots = Column("u2", per="sessions")
    candidates = Column(CANDIDATE, per="candidates")
    of_tracks = Column("f4", per="track_evidence")
    priors = Column("f8", per="candidates")
    artists = Column("i4", per="artist_slots")
    of_artists = Column("f4", per="artist_evidence")
    neighbours = Column(NEIGHBOUR, per="neighbours")
    similarities = Column("f8", per="neighbours")
    context = Column("f4", per="context")
    shortlist = Column("i4", per="candidates")

    def __init__(self) -> None:
        super().__init__()
        self.extend("candidates", MOST_CANDIDATES)
        self.extend("track_evidence", MOST_CANDIDATES * TRACK_KINDS)
        self.extend("artist_slots", MOST_ARTISTS)
        self.extend("artist_evidence", MOST_ARTISTS * ARTIST_KINDS)
        self.extend("neighbours", MOST_NEIGHBOURS)
        self.extend("context", CONTEXT_FEATURES)


@routine
def of_track(evidence: Evidence, slot: int) -> Array:
    return evidence.of_tracks[slot * TRACK_KINDS : (slot + 1) * TRACK_KINDS]


@routine
def of_artist(evidence: Evidence, slot: int) -> Array:
    return evidence.of_artists[slot * ARTIST_KINDS : (slot + 1) * ARTIST_KINDS]


@routine
def artist_slot(evidence: Evidence, artist: int) -> int:
    """The spare slot stands for no artist."""
    if artist < 0:
        return 0
    if not evidence.artist_slots[artist] and evidence.used.artists < MOST_ARTISTS:
        evidence.artist_slots[artist] = evidence.used.artists
        evidence.artists[evidence.used.artists] = artist
        evidence.used.artists += 1
    return evidence.artist_slots[artist]


@routine
def track_slot(evidence: Evidence, track: int, artist: int) -> int:
    if not evidence.track_slots[track] and evidence.used.candidates < MOST_CANDIDATES:
        evidence.track_slots[track] = evidence.used.candidates
        candidate = evidence.candidates[evidence.used.candidates]
        candidate.track, candidate.artist = track, max(artist, NONE)
        candidate.back = candidate.repeats = 0
        candidate.artist_slot = artist_slot(evidence, artist)
        evidence.used.candidates += 1
    return evidence.track_slots[track]


@routine
def forget_request(evidence: Evidence) -> None:
    used: Record = evidence.used
    for candidate in evidence.candidates[1 : used.candidates]:
        evidence.track_slots[candidate.track] = 0
    for artist in evidence.artists[1 : used.artists]:
        evidence.artist_slots[artist] = 0
    for neighbour in evidence.neighbours[1 : used.neighbours]:
        evidence.session_slots[neighbour.session] = 0
    for values in (
        evidence.of_tracks[: used.candidates * TRACK_KINDS],
        evidence.of_artists[: used.artists * ARTIST_KINDS],
        evidence.context,
    ):
        for at in range(len(values)):
            values[at] = np.float32(0)
    used.candidates = used.artists = used.neighbours = 1
