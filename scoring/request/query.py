"""A request as kernels see it: its session, what it rules out, and its answer so far."""

from scoring.heap import ENTRY, best_first, bracket, offer
from scoring.sums import Sums, clear
from state.derived.sessions import first_span_after
from state.derived.tallies import has_played, place_of
from state.kernel import kernel, routine
from state.runtime.intrinsics import int32, int64, prefetch
from state.runtime.object_addresses import Hints, load_details
from state.runtime.rows import Array, resize
from state.runtime.table import Column, Rows, Single, Table, record
from state.tables import LISTED, LISTEN, NONE, SKIP, UNTIMED, Tables

# With no open session, this many plays from the end of the last one stand in for it.
LAST_SESSION_END = 10
# For a track that its listener has skipped once and never played.
SKIP_PENALTY = 20

# A track that the catalogue lacks is a number below NONE. A `stand_in` is a hit of a seed artist.
SEED = record(track="i4", artist="i4", autoplay="?", stand_in="?")
ASKED = record(
    number="i8",  # of this request: marks that hold it are current
    user="i8",  # or NONE
    at="i8",
    session="i8",  # the user's stored session that is neither a neighbour nor history, or NONE
    session_start="i8",  # when `h` began
    session_over="?",  # `h` is the end of an earlier session
    stored="?",  # `h` comes from the log, not from `recent`
    discover="?",
    declared_only="?",
    regional="?",
    bans_artists="?",
    filters_many="?",  # it rules out more than a track or two
    wanted="i8",
    found="i8",
    walks="i8",
)

# A seed on its way from Python: the track in the low 32 bits, then these, then the artist plus one.
SKIPPED, AUTOPLAY, STAND_IN = (1 << bit for bit in range(32, 35))
ARTIST_SHIFT = 35


class Query(Table):
    asked = Single(ASKED)
    seeds = Rows(SEED, per="one")  # `h`, oldest first
    banned = Column("i8", per="tracks")  # the number of the request that banned it
    banned_artists = Column("i8", per="artists")
    regions_allowed = Column("?", per="regions")
    visits = Column("i8", per="users")  # see `listeners.visit`
    best = Column(ENTRY, per="places")  # a heap of `found` tracks, until `close`
    tracks = Column("i4", per="places")
    scores = Column("f8", per="places")


@routine
def _last_listen(timeline: Array) -> int:
    place = len(timeline) - 1
    while place >= 0 and not LISTEN <= timeline[place].counted_as <= UNTIMED:
        place -= 1
    return place


@routine
def _push_seed(query: Query, track: int, artist: int, autoplay: bool, stand_in: bool) -> None:
    size = len(query.seeds[0])
    seed = resize(query.seeds, 0, size + 1)[size]
    seed.track, seed.artist, seed.autoplay, seed.stand_in = track, artist, autoplay, stand_in


@routine
def _seed_from_log(tables: Tables, query: Query, last: int, span: int) -> None:
    asked = query.asked
    timeline, spans = tables.timeline[asked.user], tables.user_spans[asked.user]
    if span == NONE:
        for entry in timeline[max(0, last + 1 - LAST_SESSION_END) : last + 1]:
            if entry.counted_as == UNTIMED:
                _push_seed(query, entry.track, tables.tracks[entry.track].artist, False, False)
        return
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
def _add_seeds(tables: Tables, query: Query, codes: Array) -> None:
    for code in codes:
        prefetch(tables.tracks, int32(code))
    for code in codes:
        track = int32(code)
        if code & SKIPPED:
            query.banned[track] = query.asked.number
        else:
            artist = tables.tracks[track].artist if track >= 0 else (code >> ARTIST_SHIFT) - 1
            _push_seed(query, track, artist, code & AUTOPLAY != 0, code & STAND_IN != 0)


@routine
def _open_for_user(tables: Tables, query: Query, playing: Array, playing_at: int) -> None:
    asked, gap = query.asked, tables.rules.session_gap
    timeline = tables.timeline[asked.user]
    last, span = _last_listen(timeline), NONE
    time = int64(timeline[last].time) if last >= 0 else 0
    if last >= 0 and timeline[last].counted_as != UNTIMED:
        label = tables.reports[asked.user][last].label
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
    if last >= 0 and not (asked.session_over and len(playing)):
        _seed_from_log(tables, query, last, span)
    if len(playing):
        asked.session_over = False
        _add_seeds(tables, query, playing)
    for entry in timeline[last + 1 :]:
        if entry.counted_as == SKIP and asked.at - entry.time <= gap:
            query.banned[entry.track] = asked.number


@kernel
def open_query(
    tables: Tables,
    query: Query,
    user: int,
    at: int,
    wanted: int,
    codes: Array,
    playing_at: int,
    discover: bool,
    declared_only: bool,
) -> None:
    """Begin a request. `codes` are its `recent` or, given `playing_at`, the track playing now."""
    asked = query.asked
    asked.number += 1
    asked.user, asked.at, asked.wanted, asked.found = user, at, wanted, 0
    asked.session, asked.session_start, asked.session_over = NONE, at, False
    asked.discover, asked.declared_only = discover, declared_only
    asked.regional = asked.bans_artists = False
    asked.filters_many = discover or declared_only
    query.seeds.heads[0].size = 0
    if playing_at == NONE or user == NONE:
        _add_seeds(tables, query, codes)
    asked.stored = len(query.seeds[0]) == 0
    if user != NONE:
        _open_for_user(tables, query, codes[: 0 if playing_at == NONE else 1], playing_at)
    seeds = query.seeds[0]
    for seed in seeds if discover else seeds[-1:]:
        if seed.track >= 0 and not seed.stand_in:
            query.banned[seed.track] = asked.number


@routine
def allowed(tables: Tables, query: Query, track: int) -> bool:
    """Whether the answer may hold a track."""
    asked, about = query.asked, tables.tracks[track]
    if not about.offered or query.banned[track] == asked.number:
        return False
    if asked.declared_only and not about.declared:
        return False
    if asked.regional and about.regional and not query.regions_allowed[tables.track_regions[track]]:
        return False
    if asked.bans_artists and about.artist != NONE:  # noqa: SIM102
        if query.banned_artists[about.artist] == asked.number:
            return False
    if asked.discover or about.private:
        played = has_played(tables, asked.user, track)
        return not (asked.discover and played) and (played or not about.private)
    return True


@routine
def skip_penalty(tables: Tables, query: Query, track: int) -> float:
    """How many times less likely the listener's skips make a track."""
    user = query.asked.user
    if user == NONE or not tables.totals.skips or not len(tables.user_tracks[user]):
        return 1.0
    tally = tables.user_tracks[user][place_of(tables.user_tracks[user], track)]
    return 1 + SKIP_PENALTY * tally.skips**2 / (1 + tally.plays)


@routine
def disliked(tables: Tables, query: Query, track: int) -> bool:
    return skip_penalty(tables, query, track) > SKIP_PENALTY / 4


@routine
def propose(tables: Tables, query: Query, track: int, score: float) -> None:
    """Put a track in the answer if it is allowed and among the best. Once for each track."""
    asked = query.asked
    if (asked.found < asked.wanted or score >= query.best[0].score) and allowed(
        tables, query, track
    ):
        tiebreak = tables.tracks[track].tiebreak
        asked.found = offer(query.best[: asked.wanted], asked.found, score, tiebreak, track)


@kernel
def propose_sums(tables: Tables, query: Query, sums: Sums) -> None:
    """Propose every track with a positive sum, and clear the sums, which must not be negative."""
    values, items = sums.values[: sums.state.size], sums.items
    # The likely winners go first, which spares the heap most of the others.
    low = bracket(values, query.asked.wanted + 2)[0]
    for place in range(len(values)):
        if values[place] >= low and values[place] > 0:
            propose(tables, query, items[place], values[place])
    if low > 0 and query.asked.found < query.asked.wanted:
        for place in range(len(values)):
            if 0 < values[place] < low:
                propose(tables, query, items[place], values[place])
    clear(sums)


@routine
def append(query: Query, track: int, score: float) -> None:
    """Add a track to a closed answer."""
    asked = query.asked
    query.tracks[asked.found], query.scores[asked.found] = track, score
    query.banned[track] = asked.number
    asked.found += 1


@kernel
def close(query: Query, hints: Hints) -> int:
    """Move the proposed tracks to `tracks` and `scores`, best first, and return how many."""
    for entry in query.best[: query.asked.found]:
        prefetch(hints.addresses, entry.item)
    entries = best_first(query.best, query.asked.found)
    query.asked.found = 0
    for entry in entries:
        append(query, entry.item, entry.score)
        load_details(hints, entry.item)
    return len(entries)
