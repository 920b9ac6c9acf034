"""What a message's fields may hold, for the code that checks columns and not messages.

The limits are read from the message types, so a new field of text, a number or a flag is checked
in files and in packed batches too. The rules that a type cannot state are the functions here.
"""

import re
from datetime import date, datetime

from msgspec import Struct, inspect

from topics import limits
from topics.messages import Play

# The location of a Subsonic server's song is this and its id.
SUBSONIC_SONG = "subsonic:"
NO_TRACK = "a track needs a track_id, or an artist and a title"
# What `str.isspace` is false of. Polars alone would not take these four controls for spaces.
NOT_A_SPACE = r"[^\s\x1c-\x1f]"
NO_RELEASE = "released must be a year, a date such as 2024-03-01, or Unix seconds"
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(\d\d))?")
_FIRST_DAY = date(1970, 1, 1).toordinal()


class TextRule(Struct, frozen=True):
    longest: int
    # An id may be given as a number, and is never empty once it is stored.
    is_id: bool = False


class FieldRules(Struct):
    """The fields of a message type that hold one value each, times aside."""

    texts: dict[str, TextRule] = {}
    # The most that each may be. The least is 0.
    numbers: dict[str, int] = {}
    flags: list[str] = []


def rules_of(message_type: type[Struct]) -> FieldRules:
    """The constraints that msgspec applies to one message of this type."""
    rules, described = FieldRules(), inspect.type_info(message_type)
    assert isinstance(described, inspect.StructType)
    for field in described.fields:
        match _alternatives(field.type):
            case [inspect.StrType(max_length=int(longest))]:
                rules.texts[field.name] = TextRule(longest)
            case [inspect.StrType(max_length=int(longest)), inspect.IntType()]:
                rules.texts[field.name] = TextRule(longest, is_id=True)
            case [inspect.IntType(ge=0) | inspect.FloatType(ge=0) as number] if number.le:
                rules.numbers[field.name] = int(number.le)
            case [inspect.BoolType()]:
                rules.flags.append(field.name)
    return rules


def _alternatives(kind: inspect.Type) -> list[inspect.Type]:
    match kind:
        case inspect.Metadata():
            return _alternatives(kind.type)
        case inspect.UnionType():
            return [each for member in kind.types for each in _alternatives(member)]
        case inspect.NoneType():
            return []
    return [kind]


PLAY_RULES = rules_of(Play)


def latest_play_time(now: float) -> int:
    """The last Unix second at which a play may have started."""
    return min(int(now) + limits.SECONDS_AHEAD, limits.LATEST_TIME)


def release_day(released: float | str) -> int | None:
    """In days since 1970, or None if it is no date.

    >>> release_day(1971), release_day("1969-12"), release_day("1970-01-03"), release_day(864_000)
    (365, -31, 2, 10)
    """
    if not isinstance(released, str) and not 0 <= released <= date.max.year:
        return int(released // 86400) if abs(released) <= limits.LATEST_TIME else None
    text = released if isinstance(released, str) else f"{released:g}"
    if short := _YEAR_OR_MONTH.fullmatch(text):
        text = f"{short[1]}-{short[2] or '01'}-01"
    try:
        return datetime.fromisoformat(text).toordinal() - _FIRST_DAY
    except ValueError:
        return None


def is_playable(location: str | None) -> bool:
    """Whether a player could open it. A Subsonic server's song takes a login."""
    return bool(location) and not str(location).startswith(SUBSONIC_SONG)


def names_a_track(artist: str | None, title: str | None) -> bool:
    """Whether these will do for a track that has no `track_id`."""
    return bool(artist and title and not artist.isspace() and not title.isspace())
