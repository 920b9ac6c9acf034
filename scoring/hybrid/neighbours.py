"""Evidence from similar sessions: one pass serves kNN, co-occurrence and sequential rules."""

import math
from typing import NamedTuple

import numpy as np

from scoring.heap import leaders
from scoring.hybrid.evidence import AUTOPLAY_TRUST, Evidence, facts_of, of_track
from scoring.hybrid.names import CONTEXT, FACT, TRACK
from scoring.request.query import Query
from scoring.request.visits import begin_walk, visit
from state.kernel import routine
from state.runtime.intrinsics import prefetch
from state.runtime.rows import Array, Record
from state.tables import CHOSEN, Tables


class Effort(NamedTuple):
    seeds: int
    half_weight: int  # a seed this far back counts half
    sessions: int  # looked up for a seed, and twice as many for the last
    neighbours: int
    before: int  # listens read on each side of the anchor
    after: int
    long_session: int  # longer ones count less
    shortlist: int


USUAL = Effort(
    seeds=10,
    half_weight=2,
    sessions=50,
    neighbours=48,
    before=6,
    after=12,
    long_session=50,
    shortlist=144,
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
    shortlist=288,
)
# Another listener counts with this many sessions: in full, by a third, a sixth and a tenth.
SESSIONS_PER_OWNER = 4

# By distance from the anchor, less one.
CLOSENESS = (1 / np.arange(1, 65)).astype(np.float32)


@routine
def _match_seed(
    tables: Tables, query: Query, evidence: Evidence, track: int, back: int, effort: Effort
) -> None:
    """Add to the similarity of the newest sessions that hold a seed, more if it is late or rare."""
    user, postings, similarities = query.asked.user, tables.index[track], evidence.values
    listeners = 2 + tables.totals.users + tables.totals.playlists
    rarity = math.log2(2 * listeners) - 0.5 * math.log2(1 + tables.tracks[track].reach / CHOSEN)
    weight = rarity / (1 + back / effort.half_weight) * (2 if back == 0 else 1)
    room = effort.sessions * (1 if back else 2)
    # With few listeners, there would be too few sessions otherwise.
    most = max(SESSIONS_PER_OWNER, USUAL.neighbours // listeners)
    for at in range(len(postings) - 1, -1, -1):
        posting = postings[at]
        slot = evidence.session_slots[posting.session]
        if slot:
            neighbour = evidence.neighbours[slot]
            neighbour.in_order += neighbour.position - posting.position == back - neighbour.back
            similarities[slot] += weight
        elif posting.session != query.asked.session:
            visits = 1 if posting.owner == user else visit(query, posting.owner)
            if visits > most:
                continue
            evidence.session_slots[posting.session] = slot = evidence.used.neighbours
            evidence.used.neighbours += 1
            neighbour, similarities[slot] = evidence.neighbours[slot], weight
            neighbour.session, neighbour.position = posting.session, posting.position
            neighbour.back, neighbour.in_order, neighbour.own = back, 0, posting.owner == user
            neighbour.trust = np.float32(2) / np.float32(visits * (visits + 1))
        room -= 1
        if room == 0:
            break


@routine
def _read_neighbour(
    evidence: Evidence, listens: Array, neighbour: Record, weight: float, effort: Effort
) -> None:
    anchor, back = neighbour.position, neighbour.back
    stop = min(len(listens), anchor + effort.after + 1)
    similar = TRACK.own_knn if neighbour.own else TRACK.knn
    # The listener's own order comes from their timeline.
    trust = np.float32(0 if neighbour.own else neighbour.trust / (1 + back))
    for place in range(max(0, anchor - effort.before), stop):
        listen, distance = listens[place], place - anchor
        found = of_track(evidence, listen.track, listen.artist)
        vote = np.float32(listen.first * (AUTOPLAY_TRUST if listen.autoplay else 1))
        found[similar] += vote * np.float32(weight)
        side = TRACK.after if distance > 0 else TRACK.before
        found[side] += vote * trust * CLOSENESS[abs(distance) - 1]
    if neighbour.own:
        return
    for listen in listens[anchor + 1 : stop]:
        if listen.artist != listens[anchor].artist:
            vote = trust * (AUTOPLAY_TRUST if listen.autoplay else 1)
            facts_of(evidence, listen.artist)[FACT.artist_follows] += vote
            break
    if anchor + back + 1 < stop:
        listen = listens[anchor + back + 1]
        found = of_track(evidence, listen.track, listen.artist)
        vote = neighbour.trust * (AUTOPLAY_TRUST if listen.autoplay else 1)
        if back:
            found[TRACK.aligned] += vote * (1 + min(neighbour.in_order, 3)) / back
        else:
            found[TRACK.next] += vote
            found[TRACK.next_in_order] += vote * min(neighbour.in_order, 3)


@routine
def gather_from_neighbours(
    tables: Tables, query: Query, evidence: Evidence, seeds: Array, effort: Effort
) -> None:
    begin_walk(query)
    looked_up = 0
    for back in range(len(seeds)):
        track = seeds[len(seeds) - 1 - back].track
        if track >= 0 and evidence.candidates[evidence.track_slots[track]].back == back + 1:
            _match_seed(tables, query, evidence, track, back, effort)
            looked_up += 1
            if looked_up == effort.seeds:
                break
    neighbours = evidence.neighbours[1 : evidence.used.neighbours]
    standing = evidence.values[1 : evidence.used.neighbours]
    best = 0.0
    for at in range(len(neighbours)):
        best = max(best, standing[at])
        standing[at] *= 1 + neighbours[at].trust
    chosen = leaders(standing, effort.neighbours, evidence.shortlist)
    for at in chosen:
        prefetch(tables.listens.heads, neighbours[at].session)
    for at in chosen:
        for offset in range(-effort.before, effort.after + 1, 6):
            prefetch(tables.listens[neighbours[at].session], neighbours[at].position + offset)
    for at in chosen:
        neighbour, listens = neighbours[at], tables.listens[neighbours[at].session]
        similarity = standing[at] / ((1 + neighbour.trust) * best)
        weight = (
            neighbour.trust
            * similarity
            * similarity
            / math.sqrt(1 + len(listens) / effort.long_session)
        )
        _read_neighbour(evidence, listens, neighbour, weight, effort)
    evidence.context[CONTEXT.neighbours] = len(neighbours)
    evidence.context[CONTEXT.best_similarity] = best / 4
