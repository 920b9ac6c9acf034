"""Evidence from the listener's own timeline: what they play around the seeds, and lately."""

import numpy as np

from scoring.hybrid.evidence import (
    AUTOPLAY_TRUST,
    CLOSENESS,
    Evidence,
    last_seeds,
    votes_for_artist,
    votes_for_track,
)
from scoring.hybrid.source import Reason, Source
from scoring.request.query import Query, SeedRecord
from state.derived.sessions import first_at
from state.derived.timeline import artist_key
from state.kernel import Array, Record, f4, int64, last_places_of, prefetch, routine
from state.records import TimelineEntry
from state.tables import DAY, NONE, Tables

SEARCHED_PLAYS = 32_768
SEEDS_SEARCHED = 3
# How many earlier listens count: of the last seed, of each other seed, and of their artists.
LISTENS_OF_LAST_SEED = 12
LISTENS_OF_SEED = 4
LISTENS_OF_LAST_ARTIST = 160
LISTENS_OF_ARTIST = 40
MOST_MATCHES = 2000
RECENT_PLAYS = 200  # reports: skips and duplicates use them up too
LATEST_PLAYS = 30
BEFORE = 4
AFTER = 8
HALF_WEIGHT_DAYS = 60


class _TrackVotes(Record):
    """Around the listener's earlier listens of the last seeds.

    Only a silence ends what is around one, so their playlists run on into each other.
    """

    own_next: f4  # played right after the last track
    own_next_in_order: f4  # the same, where the tracks before it also match
    own_aligned: f4  # as far after an earlier seed as the next track will be
    own_after: f4
    own_before: f4
    own_by_artist: f4  # their plays of it, if it is by an artist of the last seeds
    own_recent: f4  # their latest plays


class _ArtistVotes(Record):
    artist_own_follows: f4  # their very next report after the last track's artist, if a listen
    artist_own_lately: f4


class _Context(Record):
    history: f4
    history_age: f4
    habit_of_staying: f4
    habit_of_repeating: f4
    total_own_next: f4
    total_own_next_in_order: f4
    total_own_aligned: f4
    total_own_by_artist: f4


@routine
def _trust(entry: TimelineEntry) -> float:
    return AUTOPLAY_TRUST if entry.autoplay else 1.0


@routine
def _read_around(
    evidence: Evidence,
    timeline: Array[TimelineEntry],
    keys: Array[int],
    anchor: int,
    seeds: Array[SeedRecord],
    weight: float,
    back: int,
    gap: int,
) -> None:
    """Credit the listens before and after an earlier listen of the seed `back` from the last."""
    in_order = 0
    for direction in (-1, 1):
        place, distance, time = anchor + direction, 0, int64(timeline[anchor].time)
        reach = AFTER if direction > 0 else BEFORE
        while 0 <= place < len(keys) and distance < reach and abs(place - anchor) < 4 * reach:
            entry, key = timeline[place], keys[place]
            if abs(entry.time - time) > gap:
                break
            place, time = place + direction, int64(entry.time)
            if key == NONE:
                continue
            votes: _TrackVotes = votes_for_track(evidence, entry.track, key)
            vote = weight * _trust(entry)
            nearness = vote * CLOSENESS[distance] * CLOSENESS[back]
            distance += 1
            if direction < 0:
                votes.own_before += nearness
                seed = len(seeds) - 1 - back - distance
                if in_order == distance - 1 and seed >= 0:
                    in_order += seeds[seed].track == entry.track
                continue
            votes.own_after += nearness
            if distance == back + 1:
                if back:
                    votes.own_aligned += vote * (1 + in_order) / back
                else:
                    votes.own_next += vote
                    votes.own_next_in_order += vote * in_order


@routine
def _search(
    evidence: Evidence,
    timeline: Array[TimelineEntry],
    keys: Array[int],
    seeds: Array[SeedRecord],
    gap: int,
) -> None:
    """Go back through the listens by the last seeds' artists."""
    counts: np.ndarray = np.zeros((4, SEEDS_SEARCHED), np.int32)
    wanted, tracks, listens, by_artist = counts
    for back in range(SEEDS_SEARCHED):
        wanted[back] = tracks[back] = -(1 << 31)  # matches nothing
        if back < len(seeds):
            seed = seeds[len(seeds) - 1 - back]
            tracks[back] = seed.track
            if seed.track >= 0 or seed.artist != NONE:
                wanted[back] = artist_key(seed.track, seed.artist)
    # Ages count from the last report, so that a long absence leaves a listener's taste as it was.
    now = int64(timeline[len(keys) - 1].time)
    places = last_places_of(keys, wanted, SEARCHED_PLAYS, MOST_MATCHES)
    for at, place in enumerate(places):
        prefetch(timeline, places[min(at + 24, len(places) - 1)])
        entry, key = timeline[place], keys[place]
        by = 0 if key == wanted[0] else 1 if key == wanted[1] else 2
        lately = HALF_WEIGHT_DAYS * DAY / (HALF_WEIGHT_DAYS * DAY + now - entry.time)
        for back in range(SEEDS_SEARCHED):
            most = LISTENS_OF_SEED if back else LISTENS_OF_LAST_SEED
            if entry.track == tracks[back] and listens[back] < most:
                weight = (0.25 + lately) / (1 + listens[back] / 4)
                _read_around(evidence, timeline, keys, place, seeds, weight, back, gap)
                listens[back] += 1
        if by_artist[by] < (LISTENS_OF_ARTIST if by else LISTENS_OF_LAST_ARTIST):
            by_artist[by] += 1
            vote = (0.1 + lately) * _trust(entry) * CLOSENESS[2 * by]
            votes_for_track(evidence, entry.track, key).own_by_artist += vote
            if by == 0 and place + 1 < len(keys) and timeline[place + 1].time <= entry.time + gap:
                votes_for_artist(evidence, keys[place + 1]).artist_own_follows += vote


@routine
def _read_recent(evidence: Evidence, timeline: Array[TimelineEntry], keys: Array[int]) -> None:
    listens = stays = repeats = 0
    after = NONE
    for place in range(len(keys) - 1, max(-1, len(keys) - 1 - RECENT_PLAYS), -1):
        entry, key = timeline[place], keys[place]
        if key == NONE:
            continue
        votes: _TrackVotes = votes_for_track(evidence, entry.track, key)
        repeats += votes.own_recent > 0
        votes.own_recent += _trust(entry) * 50 / (50 + listens)
        if listens < LATEST_PLAYS:
            votes_for_artist(evidence, key).artist_own_lately += _trust(entry) * CLOSENESS[listens]
        stays += key == after
        after = key
        listens += 1
    evidence.context.habit_of_staying = 8 * stays / (1 + listens)
    evidence.context.habit_of_repeating = 8 * repeats / (1 + listens)


@routine
def _gather(tables: Tables, query: Query, evidence: Evidence) -> None:
    asked = query.asked
    timeline, keys = tables.own_timeline[asked.own], tables.own_artist_keys[asked.own]
    if asked.session != NONE and not asked.session_over:
        keys = keys[: first_at(timeline, tables.sessions[asked.session].start)]
    if len(keys) == 0:
        return
    _read_recent(evidence, timeline, keys)
    _search(evidence, timeline, keys, last_seeds(query), tables.rules.session_gap)
    last = timeline[len(keys) - 1].time
    evidence.context.history = len(keys) / 100
    evidence.context.history_age = min(30, max(0, asked.at - last) / DAY) if last else 0
    evidence.progress.history = len(keys)


@routine
def _describe(tables: Tables, query: Query, evidence: Evidence) -> None:
    context: _Context = evidence.context
    totals: _TrackVotes = evidence.track_totals
    context.total_own_next = 4 * totals.own_next
    context.total_own_next_in_order = 4 * totals.own_next_in_order
    context.total_own_aligned = 4 * totals.own_aligned
    context.total_own_by_artist = 4 * totals.own_by_artist


_OTHER_SEEDS = SEEDS_SEARCHED - 1
SOURCE = Source(
    track_votes=_TrackVotes,
    artist_votes=_ArtistVotes,
    context=_Context,
    track_priors={
        "own_next": 0.5,
        "own_next_in_order": 0.2,
        "own_aligned": 0.2,
        "own_after": 1,
        "own_before": 0.4,
        "own_by_artist": 1,
        "own_recent": 1,
    },
    artist_priors={"own_recent": 0.2, "artist_own_follows": 0.3, "artist_own_lately": 0.2},
    gather=_gather,
    describe=_describe,
    most_candidates=RECENT_PLAYS
    + (LISTENS_OF_LAST_ARTIST + _OTHER_SEEDS * LISTENS_OF_ARTIST)
    + (LISTENS_OF_LAST_SEED + _OTHER_SEEDS * LISTENS_OF_SEED) * (BEFORE + AFTER),
    turn=2,
    reasons=(
        Reason(
            "you usually play this next",
            needs=("own_next",),
            along_with=("own_next_in_order", "own_after", "own_aligned", "own_knn"),
            topic="own order",
            rank=1,
            at_least={"own_next": 20},
        ),
        Reason(
            "you play this along with these tracks",
            needs=("own_after", "own_before", "own_aligned", "own_knn"),
            topic="own order",
            rank=2,
        ),
        Reason(
            "you have been playing it lately",
            needs=("own_recent",),
            along_with=("play_recency",),
            topic="heard",
            rank=6,
        ),
    ),
)
