"""How sure a difference is. Listeners are the unit, since one listener's plays are much alike."""

import numpy as np
from msgspec import Struct
from scipy.special import stdtr, stdtrit

SIGNIFICANCE = 0.05
# With fewer listeners, nothing can be said of others.
LEAST_LISTENERS = 5

Interval = tuple[float, float]


class Comparison(Struct):
    """Intervals are at 1 − SIGNIFICANCE. With too few listeners, they and `p` are None."""

    difference: float
    interval: Interval | None = None
    p: float | None = None
    significant: bool = False
    # The same as shares of the baseline's figure, unless that is 0.
    gain: float | None = None
    gain_interval: Interval | None = None


def _interval(centre: float, error: float, freedom: float) -> Interval:
    margin = float(stdtrit(freedom, 1 - SIGNIFICANCE / 2)) * error
    return centre - margin, centre + margin


def _tested(ours: float, base: float, error: float | None, freedom: float) -> Comparison:
    result = Comparison(difference := ours - base, gain=difference / base if base else None)
    if error is not None:
        result.interval = low, high = _interval(difference, error, freedom)
        result.p = float(2 * stdtr(freedom, -abs(difference) / error) if error else not difference)
        result.significant = result.p < SIGNIFICANCE
        result.gain_interval = (low / base, high / base) if base else None
    return result


def compare_paired(ours: np.ndarray, baseline: np.ndarray) -> Comparison | None:
    """Compare two means over queries. Each listener has a row in both: a sum, and its count.

    The standard error is the jackknife's, leaving out one listener at a time.
    """
    rows = np.stack([ours, baseline], dtype=float)
    rows = rows[:, rows[:, :, 1].any(0)]
    totals, listeners = rows.sum(1), rows.shape[1]
    if not totals[:, 1].all():
        return None
    error = None
    if np.count_nonzero(rows[:, :, 1], axis=1).min() >= LEAST_LISTENERS:
        rest = totals[:, None] - rows
        means = rest[:, :, 0] / rest[:, :, 1]
        error = float((means[0] - means[1]).std() * (listeners - 1) ** 0.5)
    mean, base = (totals[:, 0] / totals[:, 1]).tolist()
    return _tested(mean, base, error, listeners - 1)


def _variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1) / len(values))


def interval_of_mean(values: np.ndarray) -> Interval | None:
    """Of one value for each listener."""
    if len(values) < LEAST_LISTENERS:
        return None
    return _interval(float(values.mean()), _variance_of_mean(values) ** 0.5, len(values) - 1)


def compare_groups(ours: np.ndarray, baseline: np.ndarray) -> Comparison:
    """Welch's test of two groups' means, with one value for each listener."""
    error, freedom = None, 1.0
    if min(len(ours), len(baseline)) >= LEAST_LISTENERS:
        first, second = _variance_of_mean(ours), _variance_of_mean(baseline)
        if error := (first + second) ** 0.5:
            freedom = error**4 / (first**2 / (len(ours) - 1) + second**2 / (len(baseline) - 1))
    return _tested(float(ours.mean()), float(baseline.mean()), error, freedom)
