"""The names of what the ranker sees. Each group fills whole lanes, in this order."""

from typing import Any, NamedTuple


class _TrackEvidence(NamedTuple):
    """From others' sessions, then the listener's own. The anchor is the newest seed there."""

    next: int  # played right after the last track
    next_in_order: int  # the same, where the tracks before it also match
    aligned: int  # as far after an earlier seed as the next track will be
    after: int  # co-occurrence, after the anchor
    before: int  # co-occurrence, before the anchor
    knn: int  # in a similar session
    own_next: int
    own_next_in_order: int
    own_aligned: int
    own_after: int
    own_before: int
    own_knn: int
    own_by_artist: int  # their plays of it, if it is by an artist of the last seeds
    own_recent: int  # their latest plays
    session_next: int  # it followed the last tracks earlier in this session
    hit: int  # high among the hits of a likely artist


class _Facts(NamedTuple):
    artist_in_session: int
    artist_in_session_lately: int
    artist_follows: int  # it is the next other artist in others' sessions
    artist_own_follows: int
    artist_own_lately: int
    artist_plays: int
    artist_listeners: int
    artist_tracks: int
    same_artist: int
    in_session: int
    session_recency: int
    reach: int
    reach_in_artist: int
    plays: int
    play_recency: int
    share_of_artist_plays: int


class _Context(NamedTuple):
    """Of the request, and so the same for every candidate."""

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
    neighbours: int
    best_similarity: int
    history: int
    history_age: int
    habit_of_staying: int
    habit_of_repeating: int
    total_next: int
    total_next_in_order: int
    total_aligned: int
    total_knn: int
    total_own_next: int
    total_own_next_in_order: int
    total_own_aligned: int
    total_own_knn: int
    total_own_by_artist: int
    total_session_next: int


def _numbered(names: Any) -> Any:
    return names(*range(len(names._fields)))


TRACK: _TrackEvidence = _numbered(_TrackEvidence)
FACT: _Facts = _numbered(_Facts)
CONTEXT: _Context = _numbered(_Context)

# A candidate's share of each kind of evidence, then its artist's share, then the facts.
FEATURES = (*TRACK._fields, *(f"artist_share_{name}" for name in TRACK._fields), *FACT._fields)
