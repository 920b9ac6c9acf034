"""From untrusted JSON or Python values to checked messages and requests.

After a check, users, friends, playlist ids, track ids and sessions are strings, and times are
whole Unix seconds.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, get_args

import msgspec
import numpy as np

from topics import limits
from topics.errors import InvalidMessage, InvalidRequest, SegueError
from topics.messages import (
    Fact,
    Follow,
    Forget,
    Horizon,
    Message,
    Play,
    PlayingNow,
    Playlist,
    Tagging,
    Track,
    TrackName,
    Unfollow,
    Verdict,
)
from topics.requests import Request, to_json
from topics.rules import NO_RELEASE, NO_TRACK, latest_play_time, names_a_track, release_day


class _FlatPlay(Play, kw_only=True, forbid_unknown_fields=True):
    """No field of a play can nest, so this needs no search for nesting."""


FACT_TYPES = {fact.__struct_config__.tag: fact for fact in get_args(Fact)}
_decode_play = msgspec.json.Decoder(Play).decode
_decode_flat_play = msgspec.json.Decoder(_FlatPlay).decode
_decode_fact = msgspec.json.Decoder(Fact).decode
_decode_request = msgspec.json.Decoder(Request).decode
_BRACE, _BRACKET = b"{["
_MILLISECOND_TIMES = 10**11
# A ValueError is a lone surrogate, or a number too long to be spelled.
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


def decode_message(data: bytes, now: float) -> Message:
    """Check one message in JSON. `now` is the clock that refuses future plays."""
    # Most plays are small and flat.
    if len(data) > limits.MESSAGE_BYTES or _BRACKET in data or data.rfind(_BRACE) > 0:
        _check_size(data, InvalidMessage)
    try:
        play = _decode_play(data)
    except _UNREADABLE:
        return decode_fact(data, now)
    return _checked_play(play, now)


def decode_plays(values: list[bytes], now: float) -> list[Play] | None:
    """Check many messages that are probably all plays. If this gives none, check each alone."""
    with suppress(InvalidMessage, *_UNREADABLE):
        if max(map(len, values)) <= limits.MESSAGE_BYTES:
            return [_checked_play(_decode_flat_play(data), now) for data in values]
    return None


def parse_message(data: bytes) -> Any:
    """JSON of any shape, within a message's limits."""
    _check_size(data, InvalidMessage)
    return _parse(data, InvalidMessage)


def decode_fact(data: bytes, now: float) -> Message:
    """Check one message in JSON that is probably no play, whatever its size."""
    try:
        fact = _decode_fact(data)
    except _UNREADABLE:
        # The slow way names the cause.
        return check_message(_parse(data, InvalidMessage), now)
    return _checked_fact(fact, now)


def check_message(value: object, now: float) -> Message:
    """Check one message given as a dict."""
    if not isinstance(value, dict):
        raise InvalidMessage(f"a message is an object, not {type(value).__name__}")
    kind = value.get("type")
    if kind is None or kind == "play":
        return _checked_play(_convert(value, Play, InvalidMessage), now)
    if not isinstance(kind, str) or kind not in FACT_TYPES:
        raise InvalidMessage(f"type must be one of play, {', '.join(FACT_TYPES)}")
    return _checked_fact(_convert(value, FACT_TYPES[kind], InvalidMessage), now)


def decode_request(data: bytes, now: float) -> Request:
    """Check one request in JSON, and fill in `at` with `now`."""
    _check_size(data, InvalidRequest)
    return _checked_request(_parse(data, InvalidRequest, _decode_request), now)


def check_request(value: object, now: float) -> Request:
    """Check one request given as a dict, and fill in `at` with `now`."""
    return _checked_request(_convert(value, Request, InvalidRequest), now)


def _check_size(data: bytes, error: type[SegueError]) -> None:
    if len(data) > limits.MESSAGE_BYTES:
        raise error(f"{len(data):,} bytes is over the limit of {limits.MESSAGE_BYTES:,}")
    openings = data.count(_BRACE) + data.count(_BRACKET)
    # An object that follows another in a list goes no deeper.
    if openings <= limits.NESTING or (
        openings - data.count(b"},{") - data.count(b"}, {") <= limits.NESTING
    ):
        return
    text = np.frombuffer(data.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    outside_strings = text[np.cumsum(text == ord('"')) % 2 == 0] | 0x20  # folds [] onto {}
    steps = (outside_strings == ord("{")).astype(np.int32) - (outside_strings == ord("}"))
    if steps.cumsum().max(initial=0) > limits.NESTING:
        raise error(f"JSON is nested deeper than the limit of {limits.NESTING}")


def _parse(
    data: bytes, error: type[SegueError], decode: Callable[[bytes], Any] = msgspec.json.decode
) -> Any:
    try:
        return decode(data)
    except _UNREADABLE as problem:
        raise error(str(problem)[: limits.TEXT_LENGTH]) from None


def _convert(value: object, kind: Any, error: type[SegueError]) -> Any:
    try:
        try:
            converted = msgspec.convert(value, kind)
        except msgspec.ValidationError:
            converted = msgspec.convert(plain_values(value, error), kind)
        # Python values can hold what JSON cannot, and what cannot be stored or sent back.
        to_json(converted)
    except _UNREADABLE as problem:
        raise error(str(problem)[: limits.TEXT_LENGTH]) from None
    return converted


def plain_values(value: object, error: type[SegueError]) -> Any:
    """With JSON's values in place of datetimes, and of numpy's and pandas's."""

    def plain(odd: Any) -> Any:
        if isinstance(odd, np.datetime64):
            return str(np.datetime_as_string(odd, "s", "UTC"))
        if isinstance(odd, datetime):
            return odd.isoformat()
        if isinstance(odd, np.generic | np.ndarray):
            return odd.tolist()
        raise TypeError(f"a field cannot hold a {type(odd).__name__}")

    try:
        # Bytes would otherwise pass as text, in base 64.
        return msgspec.to_builtins(value, enc_hook=plain, builtin_types=[bytes, bytearray])
    except (TypeError, *_UNREADABLE) as problem:
        raise error(str(problem)[: limits.TEXT_LENGTH]) from None


def _seconds(value: float | str, field: str, error: type[SegueError]) -> int:
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            raise error(f"{field} must be a number of Unix seconds, or ISO 8601") from None
        if moment.tzinfo is None:
            raise error(f"{field} has no time zone: add Z or an offset such as +01:00")
        value = moment.timestamp()
    elif value >= _MILLISECOND_TIMES:
        raise error(f"{field} looks like milliseconds: it must be Unix seconds")
    if not 0 <= value <= limits.LATEST_TIME:
        raise error(f"{field} is before 1970 or too far in the future")
    return int(value)


def _play_seconds(value: float | str, now: float) -> int:
    seconds = _seconds(value, "played_at", InvalidMessage)
    if seconds > now and seconds > latest_play_time(now):
        raise InvalidMessage(
            f"played_at is over {limits.SECONDS_AHEAD // 60} minutes in the future"
        )
    return seconds


def _id_text(value: str | int, field: str, error: type[SegueError] = InvalidMessage) -> str:
    """An id as it is stored. A number's digits count against the limit too."""
    if len(text := str(value)) > limits.TEXT_LENGTH:
        raise error(f"{field} is over the limit of {limits.TEXT_LENGTH:,} characters")
    return text


def _checked_name(
    name: TrackName, artist_will_do: bool = False, refusal: str = NO_TRACK
) -> TrackName:
    if name.track_id is not None:
        name.track_id = _id_text(name.track_id, "track_id")
    elif not names_a_track(name.artist, name.title) and not (
        artist_will_do and name.artist and not name.title
    ):
        raise InvalidMessage(refusal)
    return name


def _checked_play(play: Play, now: float) -> Play:
    at = play.played_at
    if type(at) is not int or not 0 <= at <= now:
        play.played_at = _play_seconds(at, now)
    if type(play.user) is not str:
        play.user = _id_text(play.user, "user")
    if type(play.track_id) is not str:
        _checked_name(play)
    if play.session is not None:
        play.session = _id_text(play.session, "session") or None
    return play


def _checked_fact(fact: Fact, now: float) -> Fact:
    if not isinstance(fact, Track | Tagging | Horizon) and fact.user is not None:
        fact.user = _id_text(fact.user, "user")
    match fact:
        case PlayingNow():
            given = fact.played_at if fact.played_at is not None else fact.at
            fact.played_at, fact.at = _play_seconds(now if given is None else given, now), None
            _checked_name(fact)
        case Playlist():
            fact.id = _id_text(fact.id, "id")
            fact.tracks = [
                _checked_name(name if isinstance(name, TrackName) else TrackName(track_id=name))
                for name in fact.tracks
            ]
        case Track() | Tagging():
            _checked_name(fact, artist_will_do=isinstance(fact, Tagging))
            if (day := getattr(fact, "released", None)) is not None and release_day(day) is None:
                raise InvalidMessage(NO_RELEASE)
            # As it would be exported or published. Only a playlist can go in parts.
            if fact.tags or isinstance(fact, Track):
                _check_size(to_json(fact), InvalidMessage)
        case Follow() | Unfollow():
            fact.friend = _id_text(fact.friend, "friend")
            if fact.friend == fact.user:
                raise InvalidMessage("friend must be another user")
        case Verdict():
            # With an album or an empty title, it is not the whole artist that is meant.
            is_alone = (fact.title, fact.album, fact.uri) == (None, None, None)
            if fact.track_id is not None or not (is_alone and (fact.artist or "").strip()):
                _checked_name(fact, refusal=f"{NO_TRACK}; an artist needs `artist` alone")
        case Horizon():
            fact.at = _play_seconds(fact.at, now)
        case Forget():
            pass
    return fact


def _checked_request(request: Request, now: float) -> Request:
    if request.n is not None and not 1 <= request.n <= limits.LIST_LENGTH:
        raise InvalidRequest(f"n must be between 1 and {limits.LIST_LENGTH}")
    if isinstance(request.id, int) and not -(2**63) <= request.id < 2**64:
        raise InvalidRequest("id must be text, or a number of at most 64 bits")
    if request.user is not None:
        request.user = _id_text(request.user, "user", InvalidRequest)
    if request.variant is not None and (request.model or request.weights):
        raise InvalidRequest("a variant has its own model and weights: give it, or them")
    for boost in request.boost or ():
        is_named = boost.track_id is not None or bool(boost.artist)
        if is_named == bool(boost.tag):
            raise InvalidRequest("each item of boost needs one of a track, an artist and a tag")
    request.at = int(now) if request.at is None else _seconds(request.at, "at", InvalidRequest)
    return request
