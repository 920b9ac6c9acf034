"""Evidence from the listener's own timeline: what they play around the seeds, and lately."""

from scoring.hybrid.evidence import (
    CLOSENESS,
    Evidence,
    trust_in,
    votes_for_artist,
    votes_for_start,
    votes_for_track,
)
from scoring.hybrid.source import Reason, Source
from scoring.hybrid.visits import SEARCHED_REPORTS, last_visit, timeline_end, visit_before
from scoring.request.query import Query, last_starts
from state.derived.sessions import first_at
from state.derived.timeline import artist_key
from state.facts.flags import shuffle_of
from state.kernel import (
    Array,
    Record,
    empty,
    f4,
    i4,
    int64,
    last_places_of,
    prefetch,
    prefetch_all,
    routine,
)
from state.past.own import is_start, runs_on
from state.records import TimelineEntry
from state.tables import DAY, NONE, SKIP, Tables

SEEDS_SEARCHED = 3
VISITS_OF_LAST_START = 12
VISITS_OF_START = 4
ARTIST_LISTENS = 200
RECENT_PLAYS = 200
LATEST_PLAYS = 30
BEFORE = 4
AFTER = 8
REPORTS_PER_START = 4  # the most that are read for each one that is wanted
HALF_WEIGHT_DAYS = 60
ON_TIME_SECONDS = 5


class _TrackVotes(Record):
    """The first seven are from around the listener's earlier starts of the last three."""

    own_next: f4  # the first listen after the last track
    own_next_in_order: f4  # the same, where the tracks before it also match
    own_straight: f4  # started right after it, and not by shuffling
    own_aligned: f4  # as far after an earlier start as the next track will be
    own_onward: f4  # that far or further, as when the list has lost a track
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
    habit_of_skipping: f4
    on_time: f4  # the visits after which the next start came after just such a pause
    total_own_straight: f4
    total_own_next: f4
    total_own_next_in_order: f4
    total_own_aligned: f4
    total_own_by_artist: f4


@routine
def _read_before(
    tables: Tables, query: Query, evidence: Evidence, visit: int, back: int, weight: float
) -> int:
    """Returns how many of the starts before the visit are, unbroken, those before its start."""
    own, starts, distance, in_order = query.asked.own, last_starts(query)[back + 1 :], 0, 0
    timeline, keys = tables.own_timeline[own], tables.own_artist_keys[own]
    for place in range(visit - 1, max(-1, visit - REPORTS_PER_START * BEFORE), -1):
        entry = timeline[place]
        if distance == BEFORE or not runs_on(tables, own, timeline, place):
            break
        if is_start(entry.counted_as):
            votes: _TrackVotes = votes_for_start(tables, evidence, entry, keys[place])
            votes.own_before += weight * trust_in(entry) * CLOSENESS[distance] * CLOSENESS[back]
            if in_order == distance < len(starts):
                in_order += starts[distance].track == entry.track
            distance += 1
    return in_order


@routine
def _read_around(
    tables: Tables, query: Query, evidence: Evidence, visit: int, back: int, weight: float, end: int
) -> None:
    """Credit the starts on each side of a visit to the start that is `back` from the last."""
    in_order = _read_before(tables, query, evidence, visit, back, weight)
    onward = ((1 + in_order) / (1 + back)) ** 2
    own, distance, seeks_next = query.asked.own, 0, back == 0
    timeline, keys = tables.own_timeline[own], tables.own_artist_keys[own]
    for place in range(visit + 1, min(end, visit + REPORTS_PER_START * AFTER)):
        entry = timeline[place]
        if distance == AFTER or not runs_on(tables, own, timeline, place - 1):
            break
        if not is_start(entry.counted_as):
            continue
        votes: _TrackVotes = votes_for_start(tables, evidence, entry, keys[place])
        vote = weight * trust_in(entry)
        votes.own_after += vote * CLOSENESS[distance] * CLOSENESS[back]
        if distance >= back:
            votes.own_onward += vote * onward * CLOSENESS[distance - back]
        if distance == back > 0:
            votes.own_aligned += vote * (1 + in_order) / back
        elif distance == back:
            votes.own_straight += vote * (1 + in_order) * (shuffle_of(entry) != 1)
            pause, step = 4 * evidence.context.pause, entry.time - timeline[visit].time
            evidence.context.on_time += (pause > 0) & (abs(pause - step) <= ON_TIME_SECONDS)
        if seeks_next and keys[place] != NONE:
            votes.own_next += vote
            votes.own_next_in_order += vote * in_order
            seeks_next = False
        distance += 1


@routine
def _lately(timeline: Array[TimelineEntry], place: int) -> float:
    """Ages count from the last report, so that a long absence leaves a taste as it was."""
    age = int64(timeline[-1].time) - timeline[place].time
    return HALF_WEIGHT_DAYS * DAY / (HALF_WEIGHT_DAYS * DAY + age)


@routine
def _read_visits(tables: Tables, query: Query, evidence: Evidence) -> None:
    own, end = query.asked.own, timeline_end(tables, query)
    timeline, earlier = tables.own_timeline[own][:end], tables.own_earlier[own]
    for back, start in enumerate(last_starts(query)[: SEEDS_SEARCHED if end else 0]):
        place = last_visit(tables, query, start, end)
        for n in range(VISITS_OF_START if back else VISITS_OF_LAST_START):
            if place == NONE:
                break
            weight = (0.25 + _lately(timeline, place)) / (1 + n / 4)
            visit, place = place, visit_before(earlier, place)
            prefetch_all(timeline[max(0, place - BEFORE) : place + AFTER])
            _read_around(tables, query, evidence, visit, back, weight, end)


@routine
def _read_artists(tables: Tables, query: Query, evidence: Evidence, keys: Array[int]) -> None:
    """Go back through the listens by the last seeds' artists."""
    own, seeds = query.asked.own, query.seeds[0]
    timeline, wanted = tables.own_timeline[own][: len(keys)], empty(SEEDS_SEARCHED, i4)
    wanted[:] = -(1 << 31)  # matches nothing
    for back in range(min(SEEDS_SEARCHED, len(seeds))):
        seed = seeds[-1 - back]
        if seed.track >= 0 or seed.artist != NONE:
            wanted[back] = artist_key(seed.track, seed.artist)
    places = last_places_of(keys, wanted, SEARCHED_REPORTS, ARTIST_LISTENS)[:ARTIST_LISTENS]
    for place in places:
        prefetch(timeline, place)
    for place in places:
        entry, key = timeline[place], keys[place]
        back = 0 if key == wanted[0] else 1 if key == wanted[1] else 2
        vote = (0.1 + _lately(timeline, place)) * trust_in(entry) * CLOSENESS[2 * back]
        votes_for_track(evidence, entry.track, key).own_by_artist += vote
        if back == 0 and place + 1 < len(keys) and runs_on(tables, own, timeline, place):
            votes_for_artist(evidence, keys[place + 1]).artist_own_follows += vote


@routine
def _read_recent(evidence: Evidence, timeline: Array[TimelineEntry], keys: Array[int]) -> None:
    listens = stays = repeats = skips = 0
    after = NONE
    for place in range(
        len(keys) - 1, max(-1, len(keys) - 1 - REPORTS_PER_START * RECENT_PLAYS), -1
    ):
        entry, key = timeline[place], keys[place]
        if key == NONE:
            skips += entry.counted_as == SKIP
            continue
        votes: _TrackVotes = votes_for_track(evidence, entry.track, key)
        repeats += votes.own_recent > 0
        votes.own_recent += trust_in(entry) * 50 / (50 + listens)
        if listens < LATEST_PLAYS:
            votes_for_artist(evidence, key).artist_own_lately += (
                trust_in(entry) * CLOSENESS[listens]
            )
        stays += key == after
        after = key
        listens += 1
        if listens == RECENT_PLAYS:
            break
    evidence.context.habit_of_staying = 8 * stays / (1 + listens)
    evidence.context.habit_of_repeating = 8 * repeats / (1 + listens)
    evidence.context.habit_of_skipping = 8 * skips / (1 + listens)


@routine
def _gather(tables: Tables, query: Query, evidence: Evidence) -> None:
    _read_visits(tables, query, evidence)
    asked = query.asked
    timeline, keys = tables.own_timeline[asked.own], tables.own_artist_keys[asked.own]
    if asked.session != NONE and not asked.session_over:
        keys = keys[: first_at(timeline, tables.sessions[asked.session].start)]
    if len(keys) == 0:
        return
    _read_recent(evidence, timeline, keys)
    _read_artists(tables, query, evidence, keys)
    last = timeline[len(keys) - 1].time
    evidence.context.history = len(keys) / 100
    evidence.context.history_age = min(30, max(0, asked.at - last) / DAY) if last else 0
    evidence.progress.history = len(keys)


@routine
def _describe(tables: Tables, query: Query, evidence: Evidence) -> None:
    context: _Context = evidence.context
    totals: _TrackVotes = evidence.track_totals
    context.total_own_straight = 4 * totals.own_straight
    context.total_own_next = 4 * totals.own_next
    context.total_own_next_in_order = 4 * totals.own_next_in_order
    context.total_own_aligned = 4 * totals.own_aligned
    context.total_own_by_artist = 4 * totals.own_by_artist


_VISITS = VISITS_OF_LAST_START + (SEEDS_SEARCHED - 1) * VISITS_OF_START
SOURCE = Source(
    track_votes=_TrackVotes,
    artist_votes=_ArtistVotes,
    context=_Context,
    track_priors={
        "own_next": 0.5,
        "own_next_in_order": 0.2,
        "own_straight": 0.2,
        "own_aligned": 0.2,
        "own_onward": 0.3,
        "own_after": 1,
        "own_before": 0.4,
        "own_by_artist": 1,
        "own_recent": 1,
    },
    artist_priors={"own_recent": 0.2, "artist_own_follows": 0.3, "artist_own_lately": 0.2},
    gather=_gather,
    describe=_describe,
    most_candidates=RECENT_PLAYS + ARTIST_LISTENS + _VISITS * (BEFORE + AFTER),
    turn=3,
    reasons=(
        Reason(
            "you usually play this next",
            needs=("own_next",),
            along_with=(
                "own_next_in_order",
                "own_straight",
                "own_onward",
                "own_after",
                "own_aligned",
                "own_knn",
            ),
            topic="own order",
            rank=1,
            at_least={"own_next": 20},
        ),
        Reason(
            "you play this along with these tracks",
            needs=("own_after", "own_before", "own_aligned", "own_along", "own_knn"),
            along_with=("own_straight", "own_onward", "warmth"),
            topic="own order",
            rank=2,
            at_least={"play_recency": 0.001},  # not one that they have only ever skipped
        ),
        Reason(
            "it has come up with these tracks before",
            needs=("own_after", "own_before", "own_along", "warmth"),
            along_with=("own_straight", "own_aligned", "own_onward"),
            topic="own order",
            rank=3,
        ),
        Reason(
            "you have been playing it lately",
            needs=("own_recent",),
            along_with=(
                "play_recency",
                "start_recency",
                "started_last",
                "started_before",
                "started_lately",
            ),
            topic="heard",
            rank=6,
        ),
    ),
)
