"""Evidence from the last starts, skips included: how the listener plays, and from which list.

A playlist that is being shuffled has no order to go by. But its tracks lie together in the
timeline, so the stretches that hold many of the last starts are warm, and vote for the rest.
"""

import math

import numpy as np

from scoring.heap import leaders
from scoring.hybrid.evidence import (
    CLOSENESS,
    Evidence,
    shortlisted,
    trust_in,
    votes_for_artist,
    votes_for_start,
)
from scoring.hybrid.source import Source
from scoring.hybrid.visits import SEARCHED_REPORTS, STRETCH, last_visit, timeline_end, visit_before
from scoring.request.query import Query, Start, is_shuffling, last_starts
from state.hashing import prefetch_slot
from state.kernel import Array, Record, empty, f4, f8, float32, i4, prefetch, routine
from state.past.own import is_start
from state.records import Tally, TimelineEntry
from state.tables import DAY, NONE, SKIP, Tables

VISITS = 12  # of each start
VISITS_IN_ORDER = 4  # those of them that are checked for the same order
WARMEST = 16  # the stretches that vote
SPREAD = 4  # a visit warms the stretches that lie this far to each side
TRACK_VISITS = 6  # of each track on the shortlist
LONGEST_PAUSE = 3600
# The logs show only people who skip often, and who then mostly stay with the artist. So this is
# stated: from one who seldom skips, three in a row leave an artist this much of their chance.
TIRING_SKIPS, TIRED_SHARE = 3, 0.1
HABITUAL_SKIPS = 0.05  # for each listen. Up to here the share rises to 1.


class _TrackVotes(Record):
    own_along: f4  # it was started in the warmest stretches


class _ArtistVotes(Record):
    artist_started: f4
    artist_skipped: f4


class _Facts(Record):
    started_last: f4  # how few reports ago
    started_before: f4  # the same, the time before that
    started_lately: f4
    warmth: f4  # of the stretches that hold its last visits
    skip_share: f4
    skipped_last: f4
    start_recency: f4  # as `play_recency`, but skips count, and so do minutes
    by_last_started: f4  # the artist of the last start


class _Context(Record):
    shuffling: f4
    pause: f4  # since the last start, if that is stored
    skip_run: f4
    skip_rate: f4
    starts_stay: f4  # with an artist
    starts_known: f4
    last_start_gap: f4  # how few reports ago the last start's track had its visit before
    usual_start_gap: f4
    in_old_order: f4  # starts that also followed each other before
    in_old_order_lately: f4
    warmest: f4
    total_own_along: f4


@routine
def _lately(age: int) -> float:
    return float32(0.15) + float32(1000) / float32(1000 + age)


@routine
def _read_starts(tables: Tables, query: Query, evidence: Evidence) -> None:
    context: _Context = evidence.context
    starts, run = last_starts(query), True
    for back, start in enumerate(starts):
        run &= start.skipped
        context.skip_run += run
        context.skip_rate += start.skipped * 8 / len(starts)
        votes: _ArtistVotes = votes_for_artist(evidence, start.artist)
        votes.artist_started += CLOSENESS[back] ** 2
        votes.artist_skipped += start.skipped * CLOSENESS[back]
        if back and start.artist == starts[back - 1].artist != NONE:
            context.starts_stay += 8 * CLOSENESS[back - 1] * CLOSENESS[back]
    if len(starts) and starts[0].place != NONE:
        time = tables.own_timeline[query.asked.own][starts[0].place].time
        context.pause = min(LONGEST_PAUSE, max(0, query.asked.at - time)) / 4
        context.shuffling = is_shuffling(tables, query)


@routine
def _find_visits(tables: Tables, query: Query, end: int) -> np.ndarray:
    """A column of places for each start, latest first. By rows, many loads overlap."""
    starts, earlier = last_starts(query), tables.own_earlier[query.asked.own]
    visits: np.ndarray = np.empty((VISITS, len(starts)), np.int32)
    for back, start in enumerate(starts):
        visits[0, back] = last_visit(tables, query, start, end)
    for n in range(1, VISITS):
        for back in range(len(starts)):
            place = visits[n - 1, back]
            before = visit_before(earlier, max(0, place))
            visits[n, back] = NONE if place == NONE else before
    return visits


@routine
def _describe_visits(context: _Context, starts: Array[Start], visits: np.ndarray, end: int) -> None:
    known, gaps = 0, 1.0
    for back, start in enumerate(starts):
        if visits[0, back] == NONE:
            continue
        gap = 1 + (end if start.place == NONE else start.place) - visits[0, back]
        known, gaps = known + 1, gaps * gap
        context.last_start_gap += (back == 0) * 10_000 / gap
        in_order = False
        for n in range(VISITS_IN_ORDER if back + 1 < len(starts) else 0):
            for other in range(VISITS_IN_ORDER):
                before = visits[other, back + 1]
                in_order |= (before != NONE) & (visits[n, back] == before + 1)
        context.in_old_order += in_order * 8 / len(starts)
        context.in_old_order_lately += in_order * 8 * CLOSENESS[back] * CLOSENESS[back + 1]
    context.starts_known = 8 * known / len(starts)
    context.usual_start_gap = 10_000 / gaps ** (1 / known) if known else 0


@routine
def _warm(warmth: Array[float], starts: Array[Start], visits: np.ndarray, end: int) -> Array[int]:
    """Returns the stretches that it warms. A track with many visits says less of each."""
    warmed, count = empty(2 * visits.size + 1, i4), 0
    for back, start in enumerate(starts):
        found, is_repeat = 0, False
        for n in range(VISITS):
            found += visits[n, back] != NONE
        for later in starts[:back]:
            is_repeat |= later.track == start.track
        weight = float32(0.5 / ((1 + back / 4) * math.sqrt(math.sqrt(max(1, found)))))
        for n in range(0 if is_repeat else found):
            age = end - 1 - visits[n, back]
            for stretch in (max(0, age - SPREAD) // STRETCH, (age + SPREAD) // STRETCH):
                warmed[count] = stretch
                count += warmth[stretch] == 0
                warmth[stretch] += weight
    return warmed[:count]


@routine
def _vote(tables: Tables, own: int, evidence: Evidence, warmed: Array[int], end: int) -> None:
    timeline, keys = tables.own_timeline[own], tables.own_artist_keys[own]
    standing = empty(len(warmed), f8)
    for at, stretch in enumerate(warmed):
        standing[at] = evidence.warmth[stretch] * _lately(stretch * STRETCH)
    warmest = leaders(standing, WARMEST)
    for at in warmest:
        for age in range(0, STRETCH, 5):
            prefetch(timeline, end - 1 - warmed[at] * STRETCH - age)
            prefetch(keys, end - 1 - warmed[at] * STRETCH - age)
    for at in warmest:
        stop = end - warmed[at] * STRETCH
        for entry in timeline[max(0, stop - STRETCH) : stop]:
            prefetch(evidence.track_slots, entry.track)
    for at in warmest:
        warmth, stop = evidence.warmth[warmed[at]], end - warmed[at] * STRETCH
        evidence.context.warmest = max(evidence.context.warmest, 4 * warmth)
        for place in range(max(0, stop - STRETCH), stop):
            if is_start(timeline[place].counted_as):
                votes: _TrackVotes = votes_for_start(tables, evidence, timeline[place], keys[place])
                votes.own_along += float32(standing[at]) * warmth * trust_in(timeline[place])


@routine
def _gather(tables: Tables, query: Query, evidence: Evidence) -> None:
    starts, tallies = last_starts(query), tables.own_tracks[query.asked.own]
    for start in starts:
        prefetch_slot(tallies, start.track)
    _read_starts(tables, query, evidence)
    end = timeline_end(tables, query)
    evidence.warmth[: end // STRETCH + 2] = 0
    if end:
        visits = _find_visits(tables, query, end)
        _describe_visits(evidence.context, starts, visits, end)
        _vote(tables, query.asked.own, evidence, _warm(evidence.warmth, starts, visits, end), end)


@routine
def _describe_tally(facts: _Facts, tally: Tally, timeline: Array[TimelineEntry]) -> None:
    time = tally.last
    if tally.skips:
        facts.skip_share = float32(8 * tally.skips) / float32(1 + tally.skips + tally.plays)
        facts.skipped_last = timeline[tally.place - 1].counted_as == SKIP
        time = max(time, timeline[tally.place - 1].time)
    facts.start_recency = float32((time > 0) * 1000 * DAY) / float32(900 + timeline[-1].time - time)


@routine
def _describe_tracks(tables: Tables, query: Query, evidence: Evidence, end: int) -> None:
    """The tracks' visits are read in rounds, like those of the starts."""
    timeline, earlier = tables.own_timeline[query.asked.own], tables.own_earlier[query.asked.own]
    tallies = evidence.tallies[: evidence.progress.shortlisted]
    rows, places, count = empty(len(tallies), i4), empty(len(tallies), i4), 0
    for row, tally in enumerate(tallies):
        _describe_tally(evidence.facts[row], tally, timeline)
        place = tally.place - 1
        while place >= end:
            place = visit_before(earlier, place)
        rows[count], places[count] = row, place
        count += place >= max(0, len(earlier) - SEARCHED_REPORTS)
    for n in range(TRACK_VISITS):
        left, count = count, 0
        for at in range(left):
            row, age = rows[at], end - 1 - places[at]
            facts: _Facts = evidence.facts[row]
            if n == 0:
                facts.started_last = float32(10_000) / float32(2 + age)
            elif n == 1:
                facts.started_before = float32(10_000) / float32(2 + age)
            lately = _lately(age)
            facts.started_lately += float32(4) * lately
            facts.warmth += float32(16) * lately * evidence.warmth[age // STRETCH]
            before = visit_before(earlier, places[at])
            prefetch(earlier, before)
            rows[count], places[count] = row, before
            count += before != NONE


@routine
def _describe(tables: Tables, query: Query, evidence: Evidence) -> None:
    evidence.context.total_own_along = evidence.track_totals.own_along / 8
    artist = last_starts(query)[0].artist if len(last_starts(query)) else NONE
    for row, slot in enumerate(shortlisted(evidence)):
        is_theirs = evidence.candidates[slot].artist == artist
        evidence.facts[row].by_last_started = is_theirs & (artist != NONE)
    end = timeline_end(tables, query)
    if end:
        _describe_tracks(tables, query, evidence, end)


@routine
def _is_tired_of(starts: Array[Start], artist: int) -> bool:
    skips = 0
    for start in starts:
        if start.artist == artist != NONE:
            if not start.skipped:
                break
            skips += 1
    return skips >= TIRING_SKIPS


@routine
def _weigh(tables: Tables, query: Query, evidence: Evidence) -> None:
    habit = evidence.context.habit_of_skipping / 8 / HABITUAL_SKIPS
    if habit >= 1 or not evidence.context.skip_rate:
        return
    chances, total = evidence.values[: evidence.progress.shortlisted], 0.0
    for row, slot in enumerate(shortlisted(evidence)):
        if _is_tired_of(last_starts(query), evidence.candidates[slot].artist):
            chances[row] *= TIRED_SHARE + (1 - TIRED_SHARE) * habit
        total += chances[row]
    for row in range(len(chances)):
        chances[row] /= total


SOURCE = Source(
    track_votes=_TrackVotes,
    artist_votes=_ArtistVotes,
    facts=_Facts,
    context=_Context,
    track_priors={"own_along": 2.5},
    artist_priors={"artist_started": 1},
    gather=_gather,
    describe=_describe,
    weigh=_weigh,
    most_candidates=WARMEST * STRETCH,
    turn=2,
)
