"""What the user tells the readers."""

import re
from zoneinfo import ZoneInfo

from msgspec import Struct

from replay.reading.columns import FIELDS
from replay.reading.errors import UnreadableFile
from topics import limits


class ReadOptions(Struct, frozen=True):
    user: str | None = None
    # For times that have no zone, in layouts that do not fix one.
    timezone: str | None = None
    # From Segue's field to the file's column, such as {"played_at": "when"}.
    columns: dict[str, str] = {}
    library: bool = False
    # How to read 01/02/2024. None takes it from the file's other dates.
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.user is not None and not (
            isinstance(self.user, str)
            and self.user.strip()
            and len(self.user) <= limits.TEXT_LENGTH
            and not re.search(r"[\ud800-\udfff]", self.user)
        ):
            raise UnreadableFile(
                f"--user must be 1 to {limits.TEXT_LENGTH} characters of valid text"
            )
        for field in self.columns:
            if field not in FIELDS:
                raise UnreadableFile(
                    f"--columns takes FIELD=COLUMN, and {field!r} is none of {', '.join(FIELDS)}"
                )
        if self.timezone is not None:
            try:
                ZoneInfo(self.timezone)
            except KeyError, ValueError, OSError:
                raise UnreadableFile(
                    f"unknown time zone {self.timezone!r}: use a name such as Europe/Paris"
                ) from None
