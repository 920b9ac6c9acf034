"""Checks a packed batch from the network, since the engine trusts what it is given."""

from types import GenericAlias
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from state.facts.batch import Batch, Plays, blank_rows, unpack
from topics.errors import InvalidMessage
from topics.messages import TrackName
from topics.rules import NO_TRACK, PLAY_RULES, latest_play_time, names_a_track
from topics.validation import check_message


def _stored_text(field: str) -> Any:
    rule = PLAY_RULES.texts[field]
    return Annotated[str, Meta(min_length=int(rule.is_id), max_length=rule.longest)]


_TRACK_FIELDS = TrackName.__struct_fields__
# A row holds text as a place in a list: `user` in `Plays.users`, and so on.
_LISTS = {
    field: GenericAlias(list, _stored_text(field))
    for field in PLAY_RULES.texts
    if field not in _TRACK_FIELDS
}
_LISTS["mention"] = GenericAlias(
    list, GenericAlias(tuple, tuple(_stored_text(field) | None for field in _TRACK_FIELDS))
)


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
    if not len(plays):
        raise InvalidMessage("a run of plays is empty")
    highest = {"played_at": latest_play_time(now), **PLAY_RULES.numbers}
    highest |= dict.fromkeys(PLAY_RULES.flags, 1)
    for field, list_type in _LISTS.items():
        highest[field] = len(msgspec.convert(getattr(plays, f"{field}s"), list_type)) - 1
    # A blank row has ABSENT in the fields that may be, and 0 in the others.
    (lowest,) = blank_rows(1)
    for field in lowest.dtype.names:
        if plays.rows[field].min() < lowest[field] or plays.rows[field].max() > highest[field]:
            raise InvalidMessage(f"{field} is outside {lowest[field]} to {highest[field]}")
    for track_id, artist, title, _, _ in plays.mentions:
        if track_id is None and not names_a_track(artist, title):
            raise InvalidMessage(NO_TRACK)
    return plays.take(slice(None))  # without the names that no row uses
