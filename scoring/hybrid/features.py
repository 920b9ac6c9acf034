"""What the ranker sees. Training and serving both get it from `features_of`."""

from scoring.hybrid.candidates import make_shortlist
from scoring.hybrid.evidence import shortlisted
from scoring.hybrid.layout import CONTEXT, FEATURES, TRACK_VOTES, DeclaredEvidence, Facts, describe
from scoring.request.query import Query
from state.kernel import (
    ROWS_AT_ONCE,
    Array,
    Record,
    fields_of,
    floats_of,
    routine,
    write_logs,
    zero_all,
)
from state.tables import Tables

WIDTH, CONTEXT_WIDTH = len(FEATURES), len(CONTEXT)
SHARE_SCALE = 100
# Where each part of a candidate's features starts, after its own shares.
_ARTIST_SHARES, _ARTIST_VOTES = len(TRACK_VOTES), 2 * len(TRACK_VOTES)
_FACTS = WIDTH - len(fields_of(Facts))


@routine
def _scale_to_shares(scales: Record, totals: Record) -> None:
    for at, total in enumerate(floats_of(totals)):
        floats_of(scales)[at] = SHARE_SCALE / (total + 1)


@routine
def features_of(tables: Tables, query: Query, evidence: DeclaredEvidence) -> Array[float]:
    """Shortlist candidates. Returns the request's features, then theirs one after another."""
    make_shortlist(tables, query, evidence)
    slots = shortlisted(evidence)
    features = evidence.features[
        : CONTEXT_WIDTH + (len(slots) + -len(slots) % ROWS_AT_ONCE) * WIDTH
    ]
    features[CONTEXT_WIDTH + len(slots) * WIDTH :] = 0
    if len(slots) == 0:
        features[:] = 0
        return features
    zero_all(evidence.facts[: len(slots)])
    describe(tables, query, evidence)
    write_logs(features, 0, evidence.context, 1.0)
    track_scales, artist_scales = evidence.track_weights, evidence.artist_weights
    _scale_to_shares(track_scales, evidence.track_totals)
    _scale_to_shares(artist_scales, evidence.artist_totals)
    for row, slot in enumerate(slots):
        artist, start = evidence.candidates[slot].artist_slot, CONTEXT_WIDTH + row * WIDTH
        write_logs(features, start, evidence.track_votes[slot], track_scales)
        if artist:
            write_logs(
                features, start + _ARTIST_SHARES, evidence.summed_votes[artist], track_scales
            )
            write_logs(
                features, start + _ARTIST_VOTES, evidence.artist_votes[artist], artist_scales
            )
        else:
            features[start + _ARTIST_SHARES : start + _FACTS] = 0
        write_logs(features, start + _FACTS, evidence.facts[row], 1.0)
    return features
