"""Evidence from albums.

No log at hand has tracks' numbers, so the weight of an album's order is stated and not fitted.
"""

from scoring.hybrid.evidence import CLOSENESS, Evidence, assure, shortlisted
from scoring.hybrid.source import Reason, Source
from scoring.request.filters import allowed
from scoring.request.query import Query, is_shuffling, last_starts
from state.facts.albums import follows_on_album, next_on_album
from state.kernel import Record, f4, kernel, prefetch, routine
from state.tables import NONE, Tables

# The share of all chance that goes to the album's next track. Over a half puts it first.
IN_ORDER = 0.6  # the last two tracks followed each other on it
FROM_SILENCE = 0.25  # the last track is the only one so far
OUT_OF_ORDER = 0.02
STARTS_COMPARED = 8


class _Facts(Record):
    same_album: f4  # as the last start, and another track
    album_started: f4  # the same for each of the last starts, the later for more


class _Context(Record):
    album_run: f4  # how many starts before the last are other tracks of its album


@kernel
def _next_track(tables: Tables, query: Query) -> int:
    """The one after the last start, or NONE."""
    starts = last_starts(query)
    if len(starts) == 0 or starts[0].track < 0 or is_shuffling(tables, query):
        return NONE
    return next_on_album(tables, starts[0].track)


@routine
def _share(tables: Tables, query: Query) -> float:
    last = last_starts(query)[0].track
    for start in last_starts(query):
        if start.track != last:
            in_order = start.track >= 0 and follows_on_album(tables, start.track, last)
            return IN_ORDER if in_order else OUT_OF_ORDER
    return FROM_SILENCE


@routine
def _gather(tables: Tables, query: Query, evidence: Evidence) -> None:
    for start in last_starts(query)[:STARTS_COMPARED]:
        prefetch(tables.track_albums, start.track)
    track = _next_track(tables, query)
    if track != NONE:
        assure(evidence, track, tables.tracks[track].artist)


@routine
def _describe(tables: Tables, query: Query, evidence: Evidence) -> None:
    starts, albums, run = last_starts(query)[:STARTS_COMPARED], tables.track_albums, True
    for back, start in enumerate(starts):
        album = albums[start.track].album if start.track >= 0 else 0
        run = run and album != 0 and album == albums[starts[0].track].album
        evidence.context.album_run += run and start.track != starts[0].track
        if not album:
            continue
        for row, slot in enumerate(shortlisted(evidence)):
            candidate = evidence.candidates[slot]
            if candidate.artist == start.artist and candidate.track != start.track:
                facts: _Facts = evidence.facts[row]
                is_on_it = albums[candidate.track].album == album
                facts.same_album += is_on_it & (back == 0)
                facts.album_started += is_on_it * 4 * CLOSENESS[back]


@routine
def _weigh(tables: Tables, query: Query, evidence: Evidence) -> None:
    """chance × (1 − share), and the share itself for the next track."""
    track = _next_track(tables, query)
    if track != NONE and allowed(tables, query, track):
        share = _share(tables, query)
        for row, slot in enumerate(shortlisted(evidence)):
            is_next = evidence.candidates[slot].track == track
            evidence.values[row] = evidence.values[row] * (1 - share) + is_next * share


def _why_weighed(tables: Tables, query: Query, track: int) -> str | None:
    return "next on the album" if track == _next_track(tables, query) else None


SOURCE = Source(
    facts=_Facts,
    context=_Context,
    gather=_gather,
    describe=_describe,
    weigh=_weigh,
    why_weighed=_why_weighed,
    most_candidates=1,
    turn=200,  # after `loves`, which must not take its place
    reasons=(
        Reason(
            "from the album you are playing",
            needs=("same_album",),
            along_with=("album_started",),
            rank=8,
            after_a_break="from the album you played last time",
        ),
    ),
)
