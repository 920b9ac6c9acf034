"""Checks a packed batch from the network, since the engine trusts what it is given."""

from typing import Annotated

import msgspec
from msgspec import Meta

from state.facts.batch import ABSENT, Batch, Plays, unpack
from topics import limits
from topics.errors import InvalidMessage
from topics.messages import Text
from topics.validation import check_message

Name = Annotated[str, Meta(min_length=1, max_length=limits.TEXT_LENGTH)]
_Mention = tuple[Name | None, Text | None, Text | None, Text | None, Text | None]
_Lists = tuple[list[Name], list[_Mention], list[Name], list[Text]]


def checked_batch(block: bytes, now: float) -> Batch:
    try:
        return [
            _checked_plays(part, now)
            if isinstance(part, Plays)
            else check_message(msgspec.to_builtins(part), now)  # type: ignore[misc]
            for part in unpack(block)
        ]
    except (ValueError, RecursionError) as problem:
        raise InvalidMessage(f"not a valid batch: {str(problem)[:200]}") from None


def _checked_plays(plays: Plays, now: float) -> Plays:
    msgspec.convert((plays.users, plays.mentions, plays.sessions, plays.sources), _Lists)
    ranges = {
        "played_at": (0, int(now) + limits.SECONDS_AHEAD),
        "user": (0, len(plays.users) - 1),
        "mention": (0, len(plays.mentions) - 1),
        "session": (ABSENT, len(plays.sessions) - 1),
        "source": (ABSENT, len(plays.sources) - 1),
        "ms_played": (ABSENT, limits.LONGEST_MS),
        "duration_ms": (ABSENT, limits.LONGEST_MS),
        "listener_sent_us": (ABSENT, limits.LATEST_MICROSECOND),
        "skipped": (ABSENT, 1),
        "autoplay": (0, 1),
    }
    if not len(plays):
        raise InvalidMessage("a run of plays is empty")
    for field, (lowest, highest) in ranges.items():
        if plays.rows[field].min() < lowest or plays.rows[field].max() > highest:
            raise InvalidMessage(f"{field} is outside {lowest} to {highest}")
    for track_id, artist, title, _, _ in plays.mentions:
        if track_id is None and not (artist and title and artist.strip() and title.strip()):
            raise InvalidMessage("a track needs a track_id, or an artist and a title")
    return plays.take(slice(None))  # without the names that no row uses
