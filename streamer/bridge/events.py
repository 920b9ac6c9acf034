"""From the records of a service's own topic to messages."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from replay.reading import ReadOptions
from replay.reading.columns import columns_of, plain_name
from topics.errors import InvalidMessage
from topics.messages import Message, Play
from topics.plugins import load_callable
from topics.rules import PLAY_RULES
from topics.validation import FACT_TYPES, check_message, parse_message, plain_values

_NUMBER = re.compile(r"\s*\d{1,20}(\.\d*)?\s*")
_FIELDS = {*Play.__struct_fields__, "ended_at"} - {"type", "listener_sent_us"}
_NO_PLAY = "the event names no {}: map it with --columns. Its fields are {}"


def _flattened(event: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its path.

    >>> dict(_flattened({"track": {"id": 7, "artists": ["Oda"]}}))
    {'track.id': 7, 'track.artists.0': 'Oda'}
    """
    for key, value in event.items() if isinstance(event, dict) else enumerate(event):
        if isinstance(value, dict | list | tuple):
            yield from _flattened(value, f"{path}{key}.")
        elif value is not None:
            yield f"{path}{key}", value


def _seconds(time: Any, zone: tzinfo) -> Any:
    """From seconds, milliseconds, microseconds, nanoseconds or ISO 8601."""
    if isinstance(time, str) and not _NUMBER.fullmatch(time):
        moment = datetime.fromisoformat(time)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    seconds = float(time)
    return next((seconds / unit for unit in (1, 1e3, 1e6) if seconds < 1e11 * unit), seconds / 1e9)


class Translator:
    """`where` has the value that each of some fields must have in an event that is a play."""

    def __init__(self, options: ReadOptions, where: Mapping[str, str], decoder: str | None) -> None:
        self._columns, self._where = options.columns, where
        self._zone = ZoneInfo(options.timezone) if options.timezone else UTC
        self._decode: Callable[[bytes], Any] | None = None
        if decoder is not None:
            self._decode = load_callable(decoder, "--decode")
        self._fields = lru_cache(1000)(self._find_fields)

    def messages_in(self, record: bytes, now: float) -> list[Message]:
        """A decoder's OSError is passed on, since the fault is not the record's."""
        try:
            decoded = self._decode(record) if self._decode else parse_message(record)
        except InvalidMessage, OSError:
            raise
        except Exception as problem:
            raise InvalidMessage(f"--decode raised {problem!r}"[:1000]) from None
        if self._decode:
            decoded = plain_values([] if decoded is None else decoded, InvalidMessage)
        events = decoded if isinstance(decoded, list | tuple) else [decoded]
        return [it for event in events if (it := self._message(event, now)) is not None]

    def _message(self, event: Any, now: float) -> Message | None:
        if not isinstance(event, dict):
            raise InvalidMessage(f"an event is an object, not {type(event).__name__}")
        # A service's own `type` may be any word, so only a decoder can ask for more than a play.
        if self._decode and str(event.get("type")) in FACT_TYPES:
            return check_message(event, now)
        values = dict(_flattened(event))
        if any(str(values.get(path)).lower() != it.lower() for path, it in self._where.items()):
            return None
        given = {field: values[path] for field, path in self._fields(tuple(values))}
        if "user" not in given or not given.keys() & {"played_at", "ended_at"}:
            missing = "time" if "user" in given else "user"
            raise InvalidMessage(_NO_PLAY.format(missing, ", ".join(values))[:1000])
        try:
            for field in given.keys() & {*PLAY_RULES.numbers, *PLAY_RULES.flags}:
                kind = bool if field in PLAY_RULES.flags else float
                given[field] = msgspec.convert(given[field], kind, strict=False)
            field = "played_at" if "played_at" in given else "ended_at"
            heard = given.get("ms_played", 0) / 1000 * (field == "ended_at")
            given["played_at"] = _seconds(given.pop(field), self._zone) - heard
        except (ValueError, OverflowError, TypeError) as problem:
            raise InvalidMessage(f"{field} cannot be read: {problem}"[:1000]) from None
        return check_message(given, now)

    def _find_fields(self, paths: tuple[str, ...]) -> list[tuple[str, str]]:
        """Where an event lacks a mapped field, no other stands in for it."""
        return [
            (field, path)
            for field, path in columns_of(paths, self._columns, {}).items()
            if field in _FIELDS and plain_name(self._columns.get(field, path)) == plain_name(path)
        ]
