"""Rules from what the sessions hold, computed from the index at each request."""

from scoring.request.query import Query
from scoring.request.walks import listens_around, prefetch_around
from scoring.signals.fast_sums import AHEAD, add_at
from scoring.signals.shared import seed_tracks
from scoring.signals.signal import Signal
from scoring.sums import Sums, add, clear, value_of
from state.kernel import Array, int64, kernel, prefetch_head, routine
from state.records import Posting
from state.tables import Tables
from topics.requests import Request


@routine
def _load_ahead(tables: Tables, postings: Array[Posting], at: int) -> None:
    last = len(postings) - 1
    prefetch_head(tables.listens, postings[min(at + 2 * AHEAD, last)].session)
    coming = postings[min(at + AHEAD, last)]
    prefetch_around(tables, coming.session, coming.position, 0, 6)


@routine
def _holding(
    tables: Tables, first: int, second: int, ordered: bool, depth: int, sessions: Sums
) -> Array[Posting]:
    """The postings of the sessions that hold an antecedent, placed where it is first complete."""
    postings = tables.index[second][-depth:].copy()
    if first == second:
        return postings
    for posting in tables.index[first][-depth:]:
        add(sessions, posting.session, posting.position + 1.0)
    size = 0
    for at in range(len(postings)):
        posting = postings[at]
        after = int64(value_of(sessions, posting.session))
        if after > posting.position:
            listens, place = tables.listens[posting.session], after if ordered else after - 1
            while ordered and place < len(listens) and listens[place].track != second:
                place += 1
            posting.position, after = place, after * (place < len(listens))
        postings[size] = posting
        size += after > 0
    clear(sessions)
    return postings[:size]


@routine
def _add_confidences(
    tables: Tables,
    postings: Array[Posting],
    first: int,
    second: int,
    ordered: bool,
    seen: Sums,
    tracks: Sums,
) -> None:
    # `seen` is left with no sums: its places mark the last session that counted each track.
    window, size, marks = tables.rules.pair_window, tracks.state.size, seen.places
    for at in range(len(postings)):
        _load_ahead(tables, postings, at)
        posting, before = postings[at], -1 if ordered else window
        near, _ = listens_around(tables, posting.session, posting.position, before, window)
        marks[first] = marks[second] = 1
        for listen in near:
            size = add_at(tracks, size, listen.track, (1 - marks[listen.track]) / len(postings))
            marks[listen.track] = 1
        for listen in near:
            marks[listen.track] = 0
    marks[first] = marks[second] = 0
    tracks.state.size = size


@kernel
def _add_rules(
    tables: Tables,
    query: Query,
    ordered: bool,
    plays: int,
    depth: int,
    sessions: Sums,
    seen: Sums,
    tracks: Sums,
) -> None:
    for track in seed_tracks(query, plays, seen):
        postings = _holding(tables, track, track, ordered, depth, sessions)
        _add_confidences(tables, postings, track, track, ordered, seen, tracks)
    seeds = query.seeds[0][-plays:]
    for at in range(1, len(seeds)):
        first, second = seeds[at - 1].track, seeds[at].track
        new = first >= 0 and second >= 0 and first != second
        for earlier in range(1, at):
            one, other = seeds[earlier - 1].track, seeds[earlier].track
            new &= not (one == first and other == second)
            new &= ordered or not (one == second and other == first)
        if new:
            postings = _holding(tables, first, second, ordered, depth, sessions)
            _add_confidences(tables, postings, first, second, ordered, seen, tracks)


@kernel
def _add_followers(tables: Tables, query: Query, depth: int, tracks: Sums) -> None:
    seeds, window = query.seeds[0], tables.rules.pair_window
    if len(seeds) == 0 or seeds[-1].track < 0:
        return
    last = seeds[-1].track
    postings, size = tables.index[last][-depth:], 0
    for at in range(len(postings)):
        _load_ahead(tables, postings, at)
        listens = tables.listens[postings[at].session]
        for place in range(postings[at].position, len(listens)):
            if listens[place].track == last:
                following, _ = listens_around(tables, postings[at].session, place, -1, window)
                for steps, listen in enumerate(following, 1):
                    size = add_at(tracks, size, listen.track, 1 / (steps * steps))
    tracks.state.size = size


class AssociationRules(Signal):
    """Ueda's baseline, with n = 3: the sum of confidence(ω → t) over antecedents ω without t.

    ω is a track, or two adjacent tracks, from the last w of `h`. The confidence is the share of
    the sessions with ω that hold t: inside the pair window, around where ω is first complete.
    """

    reason = "sessions with the tracks you are playing often have it"
    ordered = False

    def score(self, request: Request, tracks: Sums) -> None:
        plays = min(self.settings.rules.window, self.bounds.session_plays)
        limits = plays, self.bounds.sessions_per_rule
        space = self.context.sums("sessions"), self.context.sums("tracks", "seen")
        _add_rules(self.tables, self.query, self.ordered, *limits, *space, tracks)


class SequentialPatterns(AssociationRules):
    """Ueda's baseline: association rules that count only sessions with ω, and then t, in order."""

    reason = "often follows the tracks you are playing"
    ordered = True


class SequentialRules(Signal):
    """Each play of t that is d steps after a play of the last track of `h` adds 1 / d².

    Ludewig and Jannach's rules, with the weighting that they tuned for music.
    """

    reason = "often follows the last track"

    def score(self, request: Request, tracks: Sums) -> None:
        _add_followers(self.tables, self.query, self.bounds.sessions_per_last_track, tracks)
