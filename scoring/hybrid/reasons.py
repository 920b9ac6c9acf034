"""Why the ranker scored a track as it did: the evidence that it would miss most."""

import numpy as np

from scoring.hybrid.features import ROWS_AT_ONCE, SHARE_SCALE
from scoring.hybrid.names import CONTEXT, FEATURES
from scoring.hybrid.ranker import Network, logits_of

MOST_REASONS = 3
# After the first, a reason must make the track at least this many times likelier.
LEAST_GAIN = 1.25

# Each reason: the features of which one must have a value, and others that go with them.
REASONS = {
    "you usually play this next": ("own_next", "own_next_in_order own_after own_aligned own_knn"),
    "you play this along with these tracks": ("own_after own_before own_aligned own_knn", ""),
    "often played next": ("next", "next_in_order after aligned knn"),
    "played in sessions like this one": ("knn after before aligned", ""),
    "you played it earlier in this session": ("in_session", "session_recency session_next"),
    "you have been playing it lately": ("own_recent", "play_recency"),
    "you have played it before": ("plays", "own_by_artist share_of_artist_plays play_recency"),
    "by an artist you are playing": (
        "artist_in_session",
        "artist_in_session_lately same_artist artist_share_hit artist_share_own_by_artist",
    ),
    "by an artist you listen to": (
        "artist_plays",
        "artist_own_lately artist_own_follows artist_share_own_recent artist_share_own_knn",
    ),
    "by an artist often played with this music": ("artist_follows artist_share_knn", ""),
    "among its artist's best-known tracks": ("hit", "reach_in_artist"),
}
_TEXTS = list(REASONS)
_TEXTS_AFTER_A_BREAK = [
    text.replace("earlier in this session", "last time").replace("are playing", "played last time")
    for text in _TEXTS
]
_NEEDED = np.array([np.isin(FEATURES, needed.split()) for needed, _ in REASONS.values()])
# A track's evidence is part of its artist's, so that goes too.
_KINDS = [name.removeprefix("artist_share_") for name in FEATURES]
_LOST = [
    np.isin(FEATURES, names) | np.isin(_KINDS, names)
    for names in (" ".join(groups).split() for groups in REASONS.values())
]
# Each reason's features left out, and last of all none.
_KEPT = 1 - np.array([*_LOST, np.zeros(len(FEATURES))], np.float32)
# Of reasons that say much the same, only the first that holds is worth a word.
_ALIKE = [
    [at for at, text in enumerate(_TEXTS) if text.startswith(openings)]
    for openings in (
        ("you usually play", "you play this along"),
        ("often played next", "played in sessions"),
        ("you played it", "you have"),
        "by an artist",
    )
]
# These claim more than a trace: a good share of the evidence, or of a hit's several listeners.
_LEAST = [
    ("you usually play this next", "own_next", SHARE_SCALE / 5),
    ("often played next", "next", SHARE_SCALE / 10),
    ("among its artist's best-known tracks", "reach_in_artist", 8),
    ("among its artist's best-known tracks", "reach", 3),
]


def reasons_for(network: Network, context: np.ndarray, features: np.ndarray) -> list[list[str]]:
    """For each row of features: score it again without each reason's, and compare."""
    holds = (features > 0) @ _NEEDED.T
    for text, feature, least in _LEAST:
        holds[:, _TEXTS.index(text)] &= features[:, FEATURES.index(feature)] >= np.log2(1 + least)
    for alike in _ALIKE:
        holds[:, alike] &= holds[:, alike].cumsum(1) == 1
    trials = np.resize(features, (len(features) + -len(features) % ROWS_AT_ONCE, len(FEATURES)))
    scores = logits_of(network, context, (trials[:, None] * _KEPT).ravel())
    scores = scores.reshape(-1, len(_KEPT))[: len(features)]
    gains = np.where(holds, scores[:, -1:] - scores[:, :-1], -np.inf)
    best = np.argsort(-gains, axis=1, kind="stable")[:, :MOST_REASONS]
    worthy = np.take_along_axis(gains, best, 1) >= np.log(LEAST_GAIN)
    worthy[:, 0] = holds.any(1)
    texts = _TEXTS_AFTER_A_BREAK if context[CONTEXT.session_over] else _TEXTS
    return [
        [texts[reason] for reason, keep in zip(reasons, kept, strict=True) if keep]
        or ["by an artist that fits this session"]
        for reasons, kept in zip(best.tolist(), worthy.tolist(), strict=True)
    ]
