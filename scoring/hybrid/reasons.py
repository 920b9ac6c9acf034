"""Why the ranker scored a track as it did: the evidence that it would miss most."""

from collections.abc import Iterable

import numpy as np

from scoring.hybrid.layout import ARTIST_SHARE, CONTEXT, FEATURES, SOURCES, TRACK_VOTES
from scoring.hybrid.ranker import Network, logits_of
from scoring.hybrid.source import Reason
from state.kernel import ROWS_AT_ONCE

MOST_REASONS = 3
# After the first, a reason must make the track at least this many times likelier.
LEAST_GAIN = 1.25
LAST_RESORT = "by an artist that fits this session"

REASONS = sorted(
    (it for source in SOURCES.values() for it in source.reasons), key=lambda it: it.rank
)


def _mask(names: Iterable[str]) -> np.ndarray:
    if unknown := set(names) - set(FEATURES):
        raise TypeError(f"a reason names {', '.join(sorted(unknown))}, which no source declares")
    return np.isin(FEATURES, list(names))


def _lost(reason: Reason) -> np.ndarray:
    """A track's votes are part of its artist's, so those go too."""
    names = reason.needs + reason.along_with
    return _mask([*names, *(ARTIST_SHARE + it for it in names if it in TRACK_VOTES)])


_NEEDED = np.array([_mask(reason.needs) for reason in REASONS])
# Each reason's features left out, and last of all none.
_KEPT = 1 - np.array([*map(_lost, REASONS), _mask(())], np.float32)
_ALIKE = [
    [at for at, reason in enumerate(REASONS) if reason.topic == topic]
    for topic in {reason.topic for reason in REASONS} - {""}
]
_LEAST = [
    (at, FEATURES.index(feature), np.log2(1 + least))
    for at, reason in enumerate(REASONS)
    for feature, least in reason.at_least.items()
]


def reasons_for(network: Network, context: np.ndarray, features: np.ndarray) -> list[list[str]]:
    """For each row of features: score it again without each reason's, and compare."""
    holds = (features > 0) @ _NEEDED.T
    for at, feature, least in _LEAST:
        holds[:, at] &= features[:, feature] >= least
    for alike in _ALIKE:
        holds[:, alike] &= holds[:, alike].cumsum(1) == 1
    trials: np.ndarray = np.resize(
        features, (len(features) + -len(features) % ROWS_AT_ONCE, len(FEATURES))
    )
    trials = (trials[:, None] * _KEPT).ravel()
    logits = logits_of(network, context, trials)
    scores = np.reshape(logits, (-1, len(_KEPT)))[: len(features)]
    gains = np.where(holds, scores[:, -1:] - scores[:, :-1], -np.inf)
    best = np.argsort(-gains, axis=1, kind="stable")[:, :MOST_REASONS]
    worthy = np.take_along_axis(gains, best, 1) >= np.log(LEAST_GAIN)
    worthy[:, 0] = holds.any(1)
    is_over = context[CONTEXT.index("session_over")]
    texts = [
        reason.after_a_break if is_over and reason.after_a_break else reason.text
        for reason in REASONS
    ]
    return [
        [texts[reason] for reason, keep in zip(reasons, kept, strict=True) if keep] or [LAST_RESORT]
        for reasons, kept in zip(best.tolist(), worthy.tolist(), strict=True)
    ]
