"""How the hybrid picks the best of many."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from tests.support.sources.statement import summed

STEPS_IN_OCTAVE = 32


class Ties(NamedTuple):
    """The orders that no formula fixes, as a number for each thing."""

    # Hashes of names. The larger is the newer of two sessions, or the greater of two hits.
    session_hashes: Mapping
    track_hashes: Mapping
    # The order in which a request met them. The first wins a near tie.
    artists_met: Mapping
    tracks_met: Mapping


def rough_log2(number):
    """Exact at powers of two, and linear between them."""
    fraction, exponent = math.frexp(number)
    return exponent - 2 + 2 * fraction


def leaders(scores, count, met):
    """The best, where scores as many whole steps below the top are equal: the first met wins."""
    scores = {name: score for name, score in scores.items() if score > 0}
    top = rough_log2(max(scores.values(), default=1))

    def steps_down(name):
        # Half of the top is a whole number of steps down, however the subtraction rounds.
        return int(STEPS_IN_OCTAVE * (top - rough_log2(scores[name])) + 1e-9)

    return sorted(scores, key=lambda it: (steps_down(it), met.get(it, math.inf)))[:count]


def mixed(kinds):
    """The sum of prior × share, over kinds of vote given as (prior, votes, total)."""
    return summed(
        (name, prior * amount / (total + 0.5))
        for prior, votes, total in kinds
        for name, amount in votes.items()
    )
