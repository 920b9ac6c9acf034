"""What shares a byte of a report: `skipped` and `shuffle`, each 0, 1 or ABSENT, and its slack."""

from state.facts.batch import ABSENT
from state.kernel import int64, routine
from state.records import ArrivedPlay, TimelineEntry

SLACK_STEP_SECONDS = 120
# That of a report with `ms_played`, whose start may have been worked out from its end.
PAUSED_SLACK = 15
_CLOCKS_DIFFER_MS = 30_000


@routine
def flags_of(play: ArrivedPlay) -> int:
    slack = PAUSED_SLACK if play.ms_played != ABSENT else 0
    if play.ms_played == ABSENT and play.duration_ms > 0:
        steps = (int64(play.duration_ms) + _CLOCKS_DIFFER_MS) // (1000 * SLACK_STEP_SECONDS)
        slack = min(steps + 1, PAUSED_SLACK - 1)
    return slack << 4 | (play.shuffle + 1) << 2 | play.skipped + 1


@routine
def skipped_of(entry: TimelineEntry) -> int:
    """What the player said. `counted_as` tells whether it is a skip."""
    return int64(entry.flags & 3) - 1


@routine
def shuffle_of(entry: TimelineEntry) -> int:
    return int64(entry.flags >> 2 & 3) - 1


@routine
def slack_of(entry: TimelineEntry) -> int:
    """For how many steps the play may have gone on, as far as its length shows."""
    return int64(entry.flags >> 4)
