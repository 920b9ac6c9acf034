"""What the listener loves. No log at hand has loves, so their weight is stated and not fitted.

The network never sees them: they add candidates, and then raise the chances that it gives.
"""

from scoring.hybrid.evidence import Evidence, assure, shortlisted
from scoring.hybrid.source import Source
from scoring.request.filters import allowed
from scoring.request.query import Query
from scoring.request.verdicts import (
    LOVED_ARTIST_GAIN,
    LOVED_TRACK_GAIN,
    love_gain,
    loved_artists,
    loved_tracks,
)
from state.kernel import kernel, routine
from state.tables import Tables

TRACKS, ARTISTS, HITS = 8, 4, 2
HITS_SEARCHED = 20
# Those drawn share this much chance, which lets in a love that no other evidence points to.
DRAWN_SHARE, MOST_EACH = 0.05, 0.02
_REASONS = {LOVED_TRACK_GAIN: "you love this track", LOVED_ARTIST_GAIN: "by an artist you love"}


@routine
def _draw(tables: Tables, query: Query, evidence: Evidence) -> None:
    if not query.asked.loves:
        return
    for track in loved_tracks(tables, query, TRACKS):
        if allowed(tables, query, track):
            assure(evidence, track, tables.tracks[track].artist)
    for artist in loved_artists(tables, query, ARTISTS):
        room = HITS
        for hit in tables.hits[artist][:HITS_SEARCHED]:
            if room and allowed(tables, query, hit.item):
                assure(evidence, hit.item, artist)
                room -= 1


@routine
def _weigh(tables: Tables, query: Query, evidence: Evidence) -> None:
    """chance × gain + a share for each time that it was drawn, scaled to add up to 1 again."""
    if not query.asked.loves:
        return
    drawn, total = evidence.assured[: evidence.progress.assured], 0.0
    chances = evidence.values[: evidence.progress.shortlisted]
    for row, slot in enumerate(shortlisted(evidence)):
        gain = love_gain(tables, query, evidence.candidates[slot].track)
        chances[row] *= gain
        for other in drawn[: len(drawn) if gain > 1 else 0]:
            chances[row] += (other == slot) * min(MOST_EACH, DRAWN_SHARE / len(drawn))
        total += chances[row]
    for row in range(len(chances)):
        chances[row] /= total


@kernel
def _gain_of(tables: Tables, query: Query, track: int) -> float:
    return love_gain(tables, query, track)


def _why_weighed(tables: Tables, query: Query, track: int) -> str | None:
    return _REASONS.get(_gain_of(tables, query, track)) if query.asked["loves"] else None


SOURCE = Source(
    gather=_draw,
    weigh=_weigh,
    why_weighed=_why_weighed,
    most_candidates=TRACKS + ARTISTS * HITS,
)
