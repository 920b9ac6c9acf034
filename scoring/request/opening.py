"""Beginning a request: finding its session, and what that rules out."""

from scoring.request.query import STARTS, Query
from state.derived.sessions import FOREVER, first_span_after
from state.facts.extras import label_at
from state.kernel import Array, grow, int32, int64, kernel, prefetch, resize, routine, truncate
from state.past.own import NOBODY, place_in_window, runs_on
from state.records import TimelineEntry
from state.tables import LISTED, LISTEN, NONE, SKIP, UNTIMED, Tables

# With no open session, this many plays from the end of the last one stand in for it.
LAST_SESSION_END = 10
# Stored starts are looked for among so many reports.
_LAST_REPORTS = 4 * STARTS
# A seed on its way from Python: the track in the low 32 bits, then these, then the artist plus one.
SKIPPED, AUTOPLAY, STAND_IN = (1 << bit for bit in range(32, 35))
ARTIST_SHIFT = 35


@routine
def _last_listen(timeline: Array[TimelineEntry]) -> int:
    place = len(timeline) - 1
    while place >= 0 and not LISTEN <= timeline[place].counted_as <= UNTIMED:
        place -= 1
    return place


@routine
def _push_seed(query: Query, track: int, artist: int, autoplay: bool, stand_in: bool) -> None:
    seed = grow(query.seeds, 0)[-1]
    seed.track, seed.artist, seed.autoplay, seed.stand_in = track, artist, autoplay, stand_in


@routine
def _seed_from_timeline(tables: Tables, query: Query, timeline: Array[TimelineEntry]) -> None:
    """For plays in no stored session: those stamped in bulk, and those of the past."""
    counted_as, first = timeline[-1].counted_as, len(timeline) - 1
    gap = tables.rules.session_gap if counted_as == LISTEN else FOREVER
    while first > max(0, len(timeline) - LAST_SESSION_END):
        if timeline[first].time > timeline[first - 1].time + gap:
            break
        first -= 1
    for entry in timeline[first:]:
        if entry.counted_as == counted_as:
            autoplay = entry.autoplay and counted_as == LISTEN
            _push_seed(query, entry.track, tables.tracks[entry.track].artist, autoplay, False)


@routine
def _seed_from_session(tables: Tables, query: Query, span: int) -> None:
    asked = query.asked
    spans = tables.user_spans[asked.user]
    asked.session, asked.session_start = spans[span].session, spans[span].start
    # The last part of a very long session may hold a single play.
    first = span - tables.sessions[asked.session].continues
    size = 0
    for part in range(first, span + 1):
        size += len(tables.listens[spans[part].session])
    skip = max(0, size - LAST_SESSION_END) if asked.session_over else 0
    seeds, at = resize(query.seeds, 0, size - skip), -skip
    for part in range(first, span + 1):
        for listen in tables.listens[spans[part].session]:
            if at >= 0:
                seed = seeds[at]
                seed.track, seed.artist = listen.track, listen.artist
                seed.autoplay, seed.stand_in = listen.autoplay, False
            at += 1


@routine
def _add_seeds(tables: Tables, query: Query, codes: Array[int]) -> None:
    for code in codes:
        prefetch(tables.tracks, int32(code))
    starts = resize(query.starts, 0, len(query.starts[0]) + len(codes))
    for at, code in enumerate(codes):
        start, track = starts[-1 - at], int32(code)
        artist = tables.tracks[track].artist if track >= 0 else (code >> ARTIST_SHIFT) - 1
        start.track, start.artist, start.place = track, artist, NONE
        start.skipped = code & SKIPPED != 0
        if not start.skipped:
            _push_seed(query, track, artist, code & AUTOPLAY != 0, code & STAND_IN != 0)
        elif track >= 0:
            query.banned[track] = query.asked.number


@routine
def _add_stored_starts(tables: Tables, query: Query, timeline: Array[TimelineEntry]) -> None:
    """As far back as a silence."""
    given = len(query.starts[0])
    for place in range(len(timeline) - 1, max(-1, len(timeline) - 1 - _LAST_REPORTS), -1):
        track, counted_as = timeline[place].track, timeline[place].counted_as
        found = len(query.starts[0]) - given
        if found == STARTS or (found and not runs_on(tables, query.asked.own, timeline, place)):
            break
        if LISTEN <= counted_as <= SKIP:
            start = grow(query.starts, 0)[-1]
            start.track, start.artist = track, tables.tracks[track].artist
            start.place, start.skipped = place, counted_as == SKIP


@routine
def _open_for_user(tables: Tables, query: Query, playing: Array[int], playing_at: int) -> None:
    asked, gap = query.asked, tables.rules.session_gap
    timeline = tables.own_timeline[asked.own]
    last, span = _last_listen(timeline), NONE
    time = int64(timeline[last].time) if last >= 0 else 0
    inside = place_in_window(tables, asked.own, last)
    if inside != NONE and timeline[last].counted_as != UNTIMED:
        label = label_at(tables.marks[asked.user], inside)
        span = first_span_after(tables.user_spans[asked.user], label, time) - 1
    can_go_on = span != NONE and timeline[last].counted_as != LISTED
    if not asked.stored:
        if can_go_on and asked.at - time <= gap:
            asked.session = tables.user_spans[asked.user][span].session
        return
    if len(playing) and len(timeline):
        newest = timeline[-1]
        reported = newest.track == int32(playing[0]) and playing_at - newest.time <= gap
        if reported or newest.time > playing_at:
            playing = playing[:0]
    asked.session_over = not can_go_on or (playing_at if len(playing) else asked.at) - time > gap
    goes_on = not (asked.session_over and len(playing))
    if last >= 0 and goes_on:
        if span == NONE:
            _seed_from_timeline(tables, query, timeline[: last + 1])
        else:
            _seed_from_session(tables, query, span)
    if len(playing):
        asked.session_over = False
        _add_seeds(tables, query, playing)
    if goes_on:
        _add_stored_starts(tables, query, timeline)
    for entry in timeline[last + 1 :]:
        if entry.counted_as == SKIP and asked.at - entry.time <= gap:
            query.banned[entry.track] = asked.number


@kernel
def open_query(
    tables: Tables,
    query: Query,
    user: int,
    own: int,
    at: int,
    wanted: int,
    codes: Array[int],
    playing_at: int,
    discover: bool,
    declared_only: bool,
) -> None:
    """Begin a request. `codes` are its `recent` or, given `playing_at`, the track playing now."""
    asked = query.asked
    asked.number += 1
    asked.user, asked.own, asked.at, asked.wanted, asked.found = user, own, at, wanted, 0
    asked.session, asked.session_start, asked.session_over = NONE, at, False
    asked.discover, asked.declared_only = discover, declared_only
    asked.regional = asked.bans_artists = asked.located_only = False
    asked.only_candidates = asked.wants_tags = asked.shuns_tags = asked.boosts = False
    asked.filters_many, asked.max_per_artist = discover or declared_only, 0
    truncate(query.put_forward, 0, 0)
    truncate(query.seeds, 0, 0)
    truncate(query.starts, 0, 0)
    if playing_at == NONE or own == NOBODY:
        _add_seeds(tables, query, codes)
    asked.stored = len(query.seeds[0]) == 0
    if own != NOBODY:
        _open_for_user(tables, query, codes[: 0 if playing_at == NONE else 1], playing_at)
    seeds = query.seeds[0]
    for seed in seeds if discover else seeds[-1:]:
        if seed.track >= 0 and not seed.stand_in:
            query.banned[seed.track] = asked.number
