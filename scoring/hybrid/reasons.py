"""Why the ranker scored a track as it did: the evidence that it would miss most."""

import numpy as np

from scoring.hybrid.features import NAMES
from scoring.hybrid.ranker import Network, logits_of

MOST_REASONS = 3
# After the first, a reason must make the track at least this many times likelier.
LEAST_GAIN = 1.25

# Each reason, and the features behind it. It is given only where the first group has a value.
REASONS = {
    "you have played this next before": ("own_next own_next_in_order", "own_after own_aligned"),
    "you play this along with these tracks": ("own_after own_before own_aligned own_knn", ""),
    "often played next": ("next next_in_order", "after aligned"),
    "played in sessions like this one": ("knn after before aligned", "fresh_knn"),
    "you played it earlier in this session": ("in_session", "session_recency"),
    "you have been playing it lately": ("own_recent", "play_recency"),
    "you have played it before": ("plays", "own_by_artist share_of_artist_plays play_recency"),
    "by an artist you are playing": (
        "artist_in_session",
        "artist_in_session_lately same_artist",
    ),
    "by an artist you listen to": (
        "artist_plays",
        "artist_own_recent artist_own_lately artist_own_follows artist_own_near",
    ),
    "by an artist often played with this music": ("artist_follows artist_near", ""),
    "among its artist's best-known tracks": ("hit", "reach_in_artist reach"),
}
_ROWS = [
    [[NAMES.index(name) for name in group.split()] for group in groups]
    for groups in REASONS.values()
]
_TEXTS = list(REASONS)
_ARTIST_ROWS = [at for at, text in enumerate(_TEXTS) if text.startswith("by an artist")]
_BEST_KNOWN = _TEXTS.index("among its artist's best-known tracks")
_HALF_OF_TOP_HIT = np.log2(1 + 16 / 2)


def reasons_for(network: Network, context: np.ndarray, features: np.ndarray) -> list[list[str]]:
    """For each column of features: score it again without each reason's, and compare."""
    count = features.shape[1]
    trials = np.zeros((len(features), len(_ROWS) + 1, count + -count % 16), np.float32)
    trials[:, :, :count] = features[:, None]
    holds = np.array([features[needed].any(0) for needed, _ in _ROWS])
    holds[_BEST_KNOWN] &= features[NAMES.index("reach_in_artist")] >= _HALF_OF_TOP_HIT
    # Only the closest tie to an artist is worth a word.
    holds[_ARTIST_ROWS] &= holds[_ARTIST_ROWS].cumsum(0) == 1
    for reason, (needed, also) in enumerate(_ROWS):
        trials[needed + also, reason] = 0
    scores = logits_of(network, context, trials.reshape(len(features), -1))
    scores = scores.reshape(len(_ROWS) + 1, -1)[:, :count]
    gains = np.where(holds, scores[-1] - scores[:-1], -np.inf).T
    best = np.argsort(-gains, axis=1, kind="stable")[:, :MOST_REASONS]
    worthy = np.take_along_axis(gains, best, 1) >= np.log(LEAST_GAIN)
    worthy[:, 0] = holds.any(0)
    return [
        [_TEXTS[reason] for reason, keep in zip(reasons, kept, strict=True) if keep]
        or ["by an artist that fits this session"]
        for reasons, kept in zip(best.tolist(), worthy.tolist(), strict=True)
    ]
