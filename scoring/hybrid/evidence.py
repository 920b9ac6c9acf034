"""What one request has found out about its candidate tracks and their artists."""

from typing import Any

import numpy as np

from scoring.request.query import Query, SeedRecord
from state.kernel import (
    Array,
    Column,
    KernelArrays,
    Record,
    Single,
    f4,
    f8,
    float32,
    floats_of,
    i1,
    i4,
    i8,
    prefetch,
    routine,
    u2,
    unsigned,
)
from state.records import Tally, TimelineEntry
from state.tables import AUTOPLAYED, CHOSEN, NONE, SKIP, Tables

SEEDS = 50
# A listener with fewer earlier reports gets a wider search.
LEAST_HISTORY = 50
AUTOPLAY_TRUST = AUTOPLAYED / CHOSEN
# A skip tells what a list holds, if less well than a listen what will be heard.
SKIP_TRUST = 0.75
# By distance, less one.
CLOSENESS = (1 / np.arange(1, 65)).astype(np.float32)


class Candidate(Record):
    track: i4
    artist: i4
    artist_slot: u2
    back: i1  # how many seeds ago it was last played, counted from 1, or 0 if it is no seed
    repeats: i1
    autoplays: i1  # of those


class _Progress(Record):
    candidates: i8
    artists: i8
    shortlisted: i8
    rivals: i8  # how many of those share the chance. The rest are only there to be boosted.
    assured: i8
    # Which source is at work, and the count of candidates that it may not pass.
    source: i8
    most_candidates: i8
    # How many reports the listener has from before this session.
    history: i8


class TooManyCandidates(IndexError):
    pass


class Evidence(KernelArrays):
    """Things have slots from 1 on, in the order they are met. Artist slot 0 is for no artist."""

    progress = Single(_Progress)
    track_slots = Column(u2, per="tracks")
    artist_slots = Column(u2, per="artists")
    candidates = Column(Candidate, per="slots")
    artists = Column(i4, per="slots")
    shortlist = Column(i4, per="slots")
    tallies = Column(Tally, per="slots")  # the listener's, by place on the shortlist
    assured = Column(i4, per="slots")  # see `assure`
    # Working space. A source that marks sessions leaves them all at 0.
    session_marks = Column(u2, per="sessions")
    values = Column(f8, per="slots")
    warmth = Column(f4, per="stretches")  # see `sources.starts`

    # `layout` adds these, as records with the fields of every source.
    # By slot: each track's votes, their sums by artist, and each artist's own.
    track_votes: Array[Any]
    summed_votes: Array[Any]
    artist_votes: Array[Any]
    track_totals: Any
    artist_totals: Any
    # By place on the shortlist.
    facts: Array[Any]
    context: Any
    # This request's `track_priors`, and the `artist_priors` of the two kinds of vote.
    track_priors: Any
    summed_priors: Any
    artist_priors: Any
    # Working space, of those two kinds.
    track_weights: Any
    artist_weights: Any


@routine
def last_seeds(query: Query) -> Array[SeedRecord]:
    return query.seeds[0][-SEEDS:]


@routine
def shortlisted(evidence: Evidence) -> Array[int]:
    """The slots of the tracks that the ranker will see."""
    return evidence.shortlist[: evidence.progress.shortlisted]


@routine
def track_slot(evidence: Evidence, track: int, artist: int) -> int:
    """With no branch on whether the track is new, because that cannot be predicted."""
    progress = evidence.progress
    free, known = unsigned(progress.candidates), evidence.track_slots[unsigned(track)]
    if free + (known == 0) > progress.most_candidates:
        raise TooManyCandidates
    slot = unsigned(known + (known == 0) * free)
    evidence.track_slots[unsigned(track)] = slot
    evidence.candidates[free].track, evidence.candidates[free].artist = track, artist
    prefetch(evidence.artist_slots, artist)
    progress.candidates = free + (known == 0)
    return slot


@routine
def artist_slot(evidence: Evidence, artist: int) -> int:
    if artist < 0:
        return 0
    free, known = unsigned(evidence.progress.artists), evidence.artist_slots[unsigned(artist)]
    if free == len(evidence.artists):
        raise TooManyCandidates
    slot = unsigned(known + (known == 0) * free)
    evidence.artist_slots[unsigned(artist)], evidence.artists[free] = slot, artist
    evidence.progress.artists = free + (known == 0)
    return slot


@routine
def votes_for_track(evidence: Evidence, track: int, artist: int) -> Any:
    """It makes the track a candidate."""
    return evidence.track_votes[track_slot(evidence, track, artist)]


@routine
def votes_for_start(tables: Tables, evidence: Evidence, entry: TimelineEntry, key: int) -> Any:
    """The same for a start in a timeline. A skip has no artist key."""
    artist = tables.tracks[entry.track].artist if key == NONE else key
    return votes_for_track(evidence, entry.track, artist)


@routine
def trust_in(entry: TimelineEntry) -> float:
    trust = float32(AUTOPLAY_TRUST if entry.autoplay else 1.0)
    return trust * float32(SKIP_TRUST if entry.counted_as == SKIP else 1.0)


@routine
def assure(evidence: Evidence, track: int, artist: int) -> None:
    """Give a track a place on the shortlist, with no vote. Each call counts as a candidate."""
    evidence.assured[evidence.progress.assured] = track_slot(evidence, track, artist)
    evidence.progress.assured += 1


@routine
def votes_for_artist(evidence: Evidence, artist: int) -> Any:
    return evidence.artist_votes[artist_slot(evidence, artist)]


@routine
def weigh_votes(weights: Record, priors: Record, totals: Record) -> None:
    """Turn priors on shares into weights on amounts."""
    for at, total in enumerate(floats_of(totals)):
        floats_of(weights)[at] = floats_of(priors)[at] / (total + float32(0.5))
