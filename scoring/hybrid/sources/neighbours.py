"""Evidence from similar sessions: one pass serves kNN, co-occurrence and sequential rules."""

import math
from typing import NamedTuple

from scoring.heap import leaders
from scoring.hybrid.evidence import (
    AUTOPLAY_TRUST,
    CLOSENESS,
    LEAST_HISTORY,
    Evidence,
    last_seeds,
    votes_for_artist,
    votes_for_track,
)
from scoring.hybrid.source import Reason, Source
from scoring.request.query import Query
from scoring.request.walks import begin_walk, listens_around, prefetch_around, visit_another
from state.kernel import (
    Array,
    Record,
    empty,
    f4,
    f8,
    float32,
    i1,
    i4,
    prefetch,
    prefetch_head,
    routine,
    unsigned,
)
from state.records import Listen
from state.tables import CHOSEN, Tables


class Effort(NamedTuple):
    seeds: int
    half_weight: int  # a seed this far back counts half
    sessions: int  # looked up for a seed, and twice as many for the last
    neighbours: int
    before: int  # listens read on each side of the anchor
    after: int
    long_session: int  # longer ones count less


USUAL = Effort(
    seeds=10,
    half_weight=2,
    sessions=50,
    neighbours=48,
    before=6,
    after=12,
    long_session=50,
)
# For a listener with hardly any history, other people's sessions are all there is.
WIDE = Effort(
    seeds=20,
    half_weight=8,
    sessions=200,
    neighbours=192,
    before=24,
    after=48,
    long_session=12,
)
# Another listener counts with this many sessions: in full, by a third, a sixth and a tenth.
SESSIONS_PER_OWNER = 4
# About so many more of a seed's sessions are met than are taken.
_PASSED_OVER = 16


class _TrackVotes(Record):
    """From others' sessions. The anchor is the newest seed whose look-up found a session.

    A track that a session repeats is at its first place there, except as `next` or `aligned`.
    """

    next: f4  # played right after the last track
    next_in_order: f4  # the same, where the tracks before it also match
    aligned: f4  # as far after an earlier seed as the next track will be
    after: f4  # co-occurrence, after the anchor
    before: f4
    knn: f4  # near the anchor, in a similar session
    own_knn: f4  # in one of the listener's own


class _ArtistVotes(Record):
    artist_follows: f4  # it is the next other artist after the anchor


class _Context(Record):
    neighbours: f4  # all that were found, not only those that are read
    best_similarity: f4
    total_next: f4
    total_next_in_order: f4
    total_aligned: f4
    total_knn: f4
    total_own_knn: f4


class _Neighbour(Record):
    session: i4
    position: i4  # of its anchor
    trust: f4
    back: i1  # how many seeds come after its anchor
    in_order: i1  # how many earlier seeds it has at the same distances
    own: bool


@routine
def _find_neighbours(
    tables: Tables, query: Query, evidence: Evidence, effort: Effort
) -> tuple[Array[_Neighbour], Array[float]]:
    """The newest sessions that hold each seed, and their similarity: more if it is late or rare."""
    room = (effort.seeds + 1) * effort.sessions + 1
    neighbours, similarities, found = empty(room, _Neighbour), empty(room, f8), 1
    seeds, listeners = last_seeds(query), 2 + tables.totals.users + tables.totals.playlists
    # With few listeners, there would be too few sessions otherwise.
    most_visits = max(SESSIONS_PER_OWNER, USUAL.neighbours // listeners)
    looked_up = 0
    begin_walk(query)
    for back in range(len(seeds)):
        track = seeds[len(seeds) - 1 - back].track
        if track < 0 or evidence.candidates[evidence.track_slots[track]].back != back + 1:
            continue
        rarity = math.log2(2 * listeners) - 0.5 * math.log2(1 + tables.tracks[track].reach / CHOSEN)
        weight = rarity / (1 + back / effort.half_weight) * (2 if back == 0 else 1)
        postings, wanted = tables.index[track], effort.sessions * (1 if back else 2)
        for posting in postings[-wanted - _PASSED_OVER :]:
            prefetch(evidence.session_marks, posting.session)
        for at in range(len(postings) - 1, -1, -1):
            posting = postings[at]
            slot = evidence.session_marks[posting.session]
            if slot:
                known = neighbours[slot]
                known.in_order += known.position - posting.position == back - known.back
                similarities[slot] += weight
            elif posting.session != query.asked.session:
                visits = visit_another(query, posting.owner)
                if visits > most_visits:
                    continue
                new, similarities[found] = neighbours[found], weight
                new.session, new.position = posting.session, posting.position
                new.back, new.in_order, new.own = back, 0, posting.owner == query.asked.user
                new.trust = float32(2) / float32(visits * (visits + 1))
                evidence.session_marks[posting.session] = found
                found += 1
            wanted -= 1
            if wanted == 0:
                break
        looked_up += 1
        if looked_up == effort.seeds:
            break
    for neighbour in neighbours[1:found]:
        evidence.session_marks[neighbour.session] = 0
    return neighbours[1:found], similarities[1:found]


@routine
def _read_neighbour(
    tables: Tables, evidence: Evidence, neighbour: _Neighbour, weight: float, effort: Effort
) -> None:
    session, back = neighbour.session, neighbour.back
    listens, anchor = listens_around(
        tables, session, neighbour.position, effort.before, effort.after
    )
    if neighbour.own:  # the listener's own order comes from their timeline
        for listen in listens:
            votes: _TrackVotes = votes_for_track(evidence, listen.track, listen.artist)
            votes.own_knn += float32(listen.first) * _trust(listen) * float32(weight)
        return
    trust = float32(neighbour.trust / (1 + back))
    for place, listen in enumerate(listens):
        votes = votes_for_track(evidence, listen.track, listen.artist)
        vote = float32(listen.first) * _trust(listen)
        votes.knn += vote * float32(weight)
        if place > anchor:
            votes.after += vote * trust * CLOSENESS[unsigned(place - anchor - 1)]
        elif place < anchor:
            votes.before += vote * trust * CLOSENESS[unsigned(anchor - place - 1)]
    for listen in listens[anchor + 1 :]:
        if listen.artist != listens[anchor].artist:
            votes_for_artist(evidence, listen.artist).artist_follows += trust * _trust(listen)
            break
    if anchor + back + 1 < len(listens):
        listen = listens[anchor + back + 1]
        votes = votes_for_track(evidence, listen.track, listen.artist)
        share, in_order = neighbour.trust * _trust(listen), min(neighbour.in_order, 3)
        if back:
            votes.aligned += share * (1 + in_order) / back
        else:
            votes.next += share
            votes.next_in_order += share * in_order


@routine
def _trust(listen: Listen) -> float:
    return float32(1) - float32(1 - AUTOPLAY_TRUST) * float32(listen.autoplay)


@routine
def _gather(tables: Tables, query: Query, evidence: Evidence) -> None:
    effort = WIDE if evidence.progress.history < LEAST_HISTORY else USUAL
    neighbours, standing = _find_neighbours(tables, query, evidence, effort)
    best = 0.0
    for at in range(len(neighbours)):
        best = max(best, standing[at])
        standing[at] *= 1 + neighbours[at].trust
    chosen = leaders(standing, effort.neighbours)
    for at in chosen:
        prefetch_head(tables.listens, neighbours[at].session)
    for at in chosen:
        session, position = neighbours[at].session, neighbours[at].position
        prefetch_around(tables, session, position, effort.before, effort.after)
    for at in chosen:
        session, position = neighbours[at].session, neighbours[at].position
        for listen in listens_around(tables, session, position, effort.before, effort.after)[0]:
            prefetch(evidence.track_slots, listen.track)
    for at in chosen:
        neighbour, length = neighbours[at], len(tables.listens[neighbours[at].session])
        similarity = standing[at] / ((1 + neighbour.trust) * best)
        weight = neighbour.trust * similarity * similarity
        weight /= math.sqrt(1 + length / effort.long_session)
        _read_neighbour(tables, evidence, neighbour, weight, effort)
    context: _Context = evidence.context
    context.neighbours, context.best_similarity = len(neighbours), best / 4


@routine
def _describe(tables: Tables, query: Query, evidence: Evidence) -> None:
    context: _Context = evidence.context
    totals: _TrackVotes = evidence.track_totals
    context.total_next = 4 * totals.next
    context.total_next_in_order = 4 * totals.next_in_order
    context.total_aligned = 4 * totals.aligned
    context.total_knn = 4 * totals.knn
    context.total_own_knn = 4 * totals.own_knn


SOURCE = Source(
    track_votes=_TrackVotes,
    artist_votes=_ArtistVotes,
    context=_Context,
    track_priors={
        "next": 0.5,
        "next_in_order": 0.2,
        "aligned": 0.2,
        "after": 1,
        "before": 0.4,
        "knn": 1.2,
        "own_knn": 1,
    },
    artist_priors={"knn": 0.3, "own_knn": 0.3, "artist_follows": 0.3},
    gather=_gather,
    describe=_describe,
    most_candidates=WIDE.neighbours * (WIDE.before + 1 + WIDE.after),
    turn=4,
    reasons=(
        Reason(
            "often played next",
            needs=("next",),
            along_with=("next_in_order", "after", "aligned", "knn"),
            topic="others' order",
            rank=3,
            at_least={"next": 10},
        ),
        Reason(
            "played in sessions like this one",
            needs=("knn", "after", "before", "aligned"),
            topic="others' order",
            rank=4,
        ),
        Reason(
            "by an artist often played with this music",
            needs=("artist_follows", "artist_share_knn"),
            topic="artist",
            rank=10,
        ),
    ),
)
