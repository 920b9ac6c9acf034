"""Cutting a user's listens into sessions, again wherever they have changed.

A run of listens with no long silence is one session. A run of over `longest_session` listens is
stored in parts, cut where the hash of a listen's time says so. Such cuts stay put when a late
play arrives, so it disturbs one part only.
"""

from state.derived.counting import count_listens
from state.derived.ordered import post
from state.facts.extras import label_at
from state.hashing import mix
from state.kernel import Array, empty, i8, int64, push, resize, routine, splice
from state.records import ArrivedPlay, Span, TimelineEntry
from state.tables import DAY, LISTED, NONE, Tables

FOREVER = 1 << 40
_PARTS_IN_LONGEST = 32


@routine
def first_at(timeline: Array[TimelineEntry] | Array[ArrivedPlay], time: int) -> int:
    """The first place in a timeline at this time or later."""
    low, high = 0, len(timeline)
    middle = max(0, high - 16)  # most times are recent
    while low < high:
        if timeline[middle].time < time:
            low = middle + 1
        else:
            high = middle
        middle = (low + high) // 2
    return low


@routine
def first_span_after(spans: Array[Span], label: int, time: int) -> int:
    """The place after the last session of this label that starts by this time."""
    low, high = 0, len(spans)
    while low < high:
        middle = (low + high) // 2
        span = spans[middle]
        if span.label < label or (span.label == label and span.start <= time):
            low = middle + 1
        else:
            high = middle
    return low


@routine
def _may_cut(tables: Tables, before: int, time: int) -> bool:
    spacing = max(2, tables.rules.longest_session // _PARTS_IN_LONGEST)
    return before < time and mix(time, 0) % spacing == 0


@routine
def _disturbed(
    tables: Tables, spans: Array[Span], label: int, gap: int, low: int, high: int
) -> tuple[int, int, int, int]:
    """The spans, and the times, that changes from `low` to `high` can affect.

    They reach out to a silence or, past the longest session, to a cut that cannot move.
    """
    left = right = first_span_after(spans, label, high)
    while left > 0 and spans[left - 1].label == label and spans[left - 1].end >= low:
        left -= 1
    if left < right:
        low, high = min(low, spans[left].start), max(high, spans[right - 1].end)
    passed = 0
    while left > 0 and spans[left - 1].label == label and low - spans[left - 1].end <= gap:
        if passed > tables.rules.longest_session and _may_cut(tables, spans[left - 1].end, low):
            break
        left -= 1
        low = spans[left].start
        passed += len(tables.listens[spans[left].session])
    passed = 0
    while right < len(spans) and spans[right].label == label and spans[right].start - high <= gap:
        if passed > tables.rules.longest_session and _may_cut(tables, high, spans[right].start):
            break
        high = spans[right].end
        passed += len(tables.listens[spans[right].session])
        right += 1
    return left, right, low, high


@routine
def _part_starts(
    tables: Tables, timeline: Array[TimelineEntry], places: Array[int], gap: int
) -> Array[int]:
    """Where in `places` each session or part starts, and then their end."""
    starts = empty(len(places) + 1, i8)
    count = run = 0
    while run < len(places):
        stop = run + 1
        while stop < len(places) and (
            timeline[places[stop]].time <= timeline[places[stop - 1]].time + gap
        ):
            stop += 1
        starts[count] = run
        count += 1
        longest = tables.rules.longest_session
        if stop - run > longest and timeline[places[run]].nature != LISTED:
            for at in range(run + 1, stop):
                before, time = timeline[places[at - 1]].time, timeline[places[at]].time
                if at - starts[count - 1] >= longest or _may_cut(tables, before, time):
                    starts[count] = at
                    count += 1
        run = stop
    starts[count] = len(places)
    return starts[: count + 1]


@routine
def _register(tables: Tables, session: int, sign: int) -> None:
    about = tables.sessions[session]
    post(tables, tables.user_sessions, about.owner, session, 0, sign)
    day = about.start // DAY
    if about.start >= tables.totals.horizon or about.start == 0:
        post(tables, tables.day_sessions, day, session, 0, sign)
        return
    # A busy day's row is long, so all that are ageing out leave it at once. Playlists stay.
    first = stop = 0
    for posting in tables.day_sessions[day]:
        if posting.start >= tables.totals.horizon:
            break
        first, stop = first + (posting.start == 0), stop + 1
    splice(tables.day_sessions, day, first, stop, 0)


@routine
def _open(tables: Tables, user: int, start: int, tiebreak: int) -> int:
    free = tables.free_sessions[0]
    if len(free):
        session = int64(free[-1])
        resize(tables.free_sessions, 0, len(free) - 1)
    else:
        session = tables.count.sessions
        if session == tables.room.sessions:
            raise IndexError("no room was reserved for another session")
        tables.count.sessions += 1
    about = tables.sessions[session]
    about.owner, about.start, about.tiebreak, about.continues = user, start, tiebreak, False
    tables.totals.sessions += 1
    _register(tables, session, 1)
    return session


@routine
def _rewrite(tables: Tables, session: int, user: int, places: Array[int]) -> None:
    """Make these places of the timeline the session's listens, retracting what differs."""
    timeline, artists = tables.timeline[user], tables.timeline_artists[user]
    listens, kept = tables.listens[session], 0
    while kept < min(len(listens), len(places)):
        listen, entry = listens[kept], timeline[places[kept]]
        if listen.track != entry.track or listen.autoplay != entry.autoplay:
            break
        if listen.artist != max(NONE, artists[places[kept]]):
            break
        kept += 1
    if kept == len(listens) == len(places):
        return
    if kept < tables.sessions[session].counted:
        count_listens(tables, session, kept, tables.sessions[session].counted, -1)
    listens = resize(tables.listens, session, len(places))
    for at in range(kept, len(places)):
        listen, entry = listens[at], timeline[places[at]]
        listen.track, listen.autoplay = entry.track, entry.autoplay
        listen.artist = max(NONE, artists[places[at]])
    push(tables.uncounted_sessions, session)


@routine
def _drop(tables: Tables, session: int) -> None:
    about = tables.sessions[session]
    count_listens(tables, session, 0, about.counted, -1)
    resize(tables.listens, session, 0)
    _register(tables, session, -1)
    tables.totals.sessions -= not about.continues
    about.tiebreak = about.owner = about.start = about.end = 0
    push(tables.free_sessions, session)


@routine
def _listens_between(
    tables: Tables, user: int, label: int, low: int, high: int, inside: int
) -> Array[int]:
    timeline, marks = tables.timeline[user], tables.marks[user]
    first, stop = first_at(timeline, low), first_at(timeline, high + 1)
    if label < 0:  # all playlists are at time 0, but the entries of each lie together
        first = stop = inside
        while first > 0 and marks[first - 1].label == label:
            first -= 1
        while stop < len(marks) and marks[stop].label == label:
            stop += 1
    places, count = empty(stop - first, i8), 0
    for place in range(first, stop):
        if tables.timeline_artists[user][place] != NONE and label_at(marks, place) == label:
            places[count] = place
            count += 1
    return places[:count]


@routine
def regroup(tables: Tables, user: int, label: int, low: int, high: int, inside: int) -> None:
    """Redo the sessions of one label, whose listens have changed between two times.

    `inside` is the place of one of those in the timeline.
    """
    gap = tables.rules.session_gap if label == 0 else FOREVER
    timeline, old = tables.timeline[user], tables.user_spans[user]
    left, right, low, high = _disturbed(tables, old, label, gap, low, high)
    places = _listens_between(tables, user, label, low, high, inside)
    starts = _part_starts(tables, timeline, places, gap)
    new = empty(len(starts) - 1, Span)
    before = -2 * FOREVER
    if left > 0 and old[left - 1].label == label:
        before = old[left - 1].end
    unmatched, same_start = left, 0
    for part in range(len(new)):
        span, mine = new[part], places[starts[part] : starts[part + 1]]
        span.label, span.start, span.end = label, timeline[mine[0]].time, timeline[mine[-1]].time
        same_start = same_start + 1 if part and new[part - 1].start == span.start else 0
        while unmatched < right and old[unmatched].start < span.start:
            _drop(tables, old[unmatched].session)
            unmatched += 1
        if unmatched < right and old[unmatched].start == span.start:
            span.session = old[unmatched].session
            unmatched += 1
        else:
            named = mix(tables.users[user].tiebreak, max(label, ~label))
            # A session may have the name of a playlist, and start at time 0 like one.
            start = NONE if label > 0 and span.start == 0 else span.start
            tiebreak = mix(mix(named, start), same_start)
            span.session = _open(tables, user, span.start, tiebreak)
        about = tables.sessions[span.session]
        continues = span.start - before <= gap
        tables.totals.sessions += about.continues - continues
        about.end, about.continues = span.end, continues
        about.playlist = timeline[mine[0]].nature == LISTED
        _rewrite(tables, span.session, user, mine)
        before = span.end
    for stale in range(unmatched, right):
        _drop(tables, old[stale].session)
    spans = splice(tables.user_spans, user, left, right, len(new))
    for part in range(len(new)):
        spans[left + part] = new[part]
