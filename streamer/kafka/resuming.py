"""Where a worker takes up the log, and when it must refuse to."""

import logging

from topics.errors import SegueError
from topics.positions import LogPosition, Offsets

log = logging.getLogger("segue")


class LogGap(SegueError):
    """Going on would silently miss plays, or read offsets that now mean other plays."""

    code = "log_gap"


def resume_at(
    stored: LogPosition, oldest: LogPosition, ends: Offsets, accept: bool, is_sharded: bool = False
) -> LogPosition:
    """The position to read from, given the store's and the topic's oldest."""
    topic, same_topic = oldest.topic, stored.identity in ("", oldest.identity)
    wanted = dict.fromkeys(ends, 0) | stored.offsets if same_topic else {}
    kept = {p: at for p, at in wanted.items() if p in ends and oldest.offsets[p] <= at <= ends[p]}
    if same_topic and kept == wanted:
        return oldest.advanced(kept)

    way_out = "Use an empty --data folder to read the topic as it is now"
    if stored.topic not in ("", topic):
        cause = f"this folder was fed by the topic {stored.topic}, not {topic}"
    elif not same_topic:
        cause = f"{topic} was deleted and created again, or is on another cluster"
    else:
        partition = min(wanted.keys() - kept.keys())
        at, first = wanted[partition], oldest.offsets.get(partition, 0)
        if at < first:
            cause = f"Kafka has deleted offsets {at} to {first - 1} of {topic}[{partition}] unread"
            way_out = (
                "Start again once a running worker has published a newer snapshot"
                if is_sharded
                else "Use `segue restore` with a newer backup of another worker"
            )
        else:
            cause = f"{topic}[{partition}] now ends before this folder's offset {at}"
    if not accept:
        raise LogGap(
            f"{cause}. {way_out}, or start once with --accept-gap to keep this folder's state"
            " and go on from the oldest record"
        )
    log.warning("Accepting a gap: %s", cause)
    return oldest.advanced(kept)
