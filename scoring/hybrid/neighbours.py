"""Evidence from similar sessions: one pass serves kNN, co-occurrence and sequential rules."""

import math

import numpy as np

from scoring.heap import bracket
from scoring.hybrid.evidence import (
    ARTIST,
    CONTEXT,
    MOST_NEIGHBOURS,
    TRACK,
    Evidence,
    of_artist,
    of_track,
    track_slot,
)
from scoring.listeners import begin_walk, visit
from scoring.query import Query
from state.kernel import routine
from state.machine import prefetch
from state.rows import Array, Record
from state.tables import AUTOPLAYED, CHOSEN, DAY, Tables

SEEDS_LOOKED_UP = 12
SESSIONS_OF_LAST_SEED = 160
SESSIONS_OF_SEED = 100
NEIGHBOURS = 64
BEFORE = 6
AFTER = 12
# Another listener counts with this many sessions, the second for a third of the first, and so on.
SESSIONS_PER_OWNER = 4
FRESH_DAYS = 30

AUTOPLAY_TRUST = AUTOPLAYED / CHOSEN
# By distance from the anchor.
CLOSENESS = (1 / np.arange(1, 65)).astype(np.float32)


@routine
def _match_seed(tables: Tables, query: Query, evidence: Evidence, track: int, back: int) -> None:
    """Add to the similarity of the newest sessions that hold a seed."""
    asked, postings = query.asked, tables.index[track]
    rarity = math.log2(2 + tables.totals.users + len(tables.users)) - 0.5 * math.log2(
        1 + tables.tracks[track].reach / CHOSEN
    )
    weight = rarity / (1 + 0.5 * back) * (2 if back == 0 else 1)
    # With few listeners there is no crowd to protect.
    most = max(SESSIONS_PER_OWNER, NEIGHBOURS // len(tables.users))
    room = SESSIONS_OF_SEED if back else SESSIONS_OF_LAST_SEED
    for at in range(len(postings) - 1, -1, -1):
        posting = postings[at]
        slot = evidence.session_slots[posting.session]
        if slot:
            neighbour = evidence.neighbours[slot]
            in_step = neighbour.position - posting.position == back - neighbour.back
            neighbour.in_order += in_step
            evidence.similarities[slot] += weight
        else:
            own = posting.owner == asked.user
            visits = 1 if own else visit(query, posting.owner)
            if visits > most:
                continue
            slot = evidence.used.neighbours
            if posting.session != asked.session and slot < MOST_NEIGHBOURS:
                evidence.used.neighbours += 1
                evidence.session_slots[posting.session] = slot
                evidence.similarities[slot] = weight
                neighbour = evidence.neighbours[slot]
                neighbour.session, neighbour.position = posting.session, posting.position
                neighbour.back, neighbour.in_order, neighbour.own = back, 0, own
                neighbour.trust = 2 / (visits * (visits + 1))
                neighbour.age = max(0, evidence.used.clock - posting.start) / DAY
        room -= 1
        if room == 0:
            break


@routine
def _read_neighbour(evidence: Evidence, listens: Array, neighbour: Record, weight: float) -> None:
    anchor, back = neighbour.position, neighbour.back
    trust = neighbour.trust / (1 + back)
    fresh = weight / (1 + neighbour.age / FRESH_DAYS)
    artist, changed = listens[anchor].artist, False
    for place in range(max(0, anchor - BEFORE), min(len(listens), anchor + AFTER + 1)):
        listen, distance = listens[place], place - anchor
        slot = track_slot(evidence, listen.track, listen.artist)
        found = of_track(evidence, slot)
        by_artist = of_artist(evidence, evidence.candidates[slot].artist_slot)
        chosen = AUTOPLAY_TRUST if listen.autoplay else 1.0
        vote = chosen * listen.first
        if neighbour.own:
            found[TRACK.own_knn] += vote * weight
            by_artist[ARTIST.own_near] += vote * weight
            continue
        found[TRACK.knn] += vote * weight
        found[TRACK.fresh_knn] += vote * fresh
        by_artist[ARTIST.near] += vote * weight
        if distance < 0:
            found[TRACK.before] += vote * trust * CLOSENESS[-distance - 1]
        elif distance > 0:
            found[TRACK.after] += vote * trust * CLOSENESS[distance - 1]
            if listen.artist != artist and not changed:
                by_artist[ARTIST.follows] += chosen * trust
                changed = True
            if distance == back + 1:
                ordered = chosen * neighbour.trust * min(neighbour.in_order, 3)
                if back:
                    found[TRACK.aligned] += (chosen * neighbour.trust + ordered) / back
                else:
                    found[TRACK.next] += chosen * trust
                    found[TRACK.next_in_order] += ordered
                    evidence.context[CONTEXT.in_known_order] += ordered


@routine
def gather_from_neighbours(tables: Tables, query: Query, evidence: Evidence, seeds: Array) -> None:
    begin_walk(query)
    looked_up = 0
    for back in range(len(seeds)):
        track = seeds[len(seeds) - 1 - back].track
        if track >= 0 and evidence.candidates[evidence.track_slots[track]].back == back + 1:
            _match_seed(tables, query, evidence, track, back)
            looked_up += 1
            if looked_up == SEEDS_LOOKED_UP:
                break
    neighbours = evidence.neighbours[1 : evidence.used.neighbours]
    similarities = evidence.similarities[1 : evidence.used.neighbours]
    best = 0.0
    for at in range(len(neighbours)):
        best = max(best, similarities[at])
        similarities[at] *= 0.5 + 0.5 * neighbours[at].trust
    low, high = bracket(similarities, NEIGHBOURS)
    room = NEIGHBOURS
    for similarity in similarities:
        room -= similarity > high
    chosen, count = evidence.shortlist, 0
    for at in range(len(neighbours)):
        close = low <= similarities[at] <= high and room > 0
        room -= close
        chosen[count] = at
        count += close or similarities[at] > high
    for at in chosen[:count]:
        prefetch(tables.listens.heads, neighbours[at].session)
    for at in chosen[:count]:
        for offset in range(-BEFORE, AFTER + 1, 6):
            prefetch(tables.listens[neighbours[at].session], neighbours[at].position + offset)
    for at in chosen[:count]:
        neighbour, listens = neighbours[at], tables.listens[neighbours[at].session]
        similarity = similarities[at] / (0.5 + 0.5 * neighbour.trust) / best
        weight = neighbour.trust * similarity**2 / math.sqrt(1 + len(listens) / 50)
        _read_neighbour(evidence, listens, neighbour, weight)
    evidence.context[CONTEXT.neighbours] = len(neighbours)
    evidence.context[CONTEXT.best_similarity] = best / 4
