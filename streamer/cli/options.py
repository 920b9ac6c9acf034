"""Options that several commands share. None means not given, so that settings can fill it in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from topics.errors import SegueError

Data = Annotated[
    Path | None, Option("--data", metavar="DIR", help="The data folder; segue-data by default.")
]
Broker = Annotated[str | None, Option("--broker", metavar="HOST:PORT", help="A Kafka broker.")]
Url = Annotated[str | None, Option("--url", metavar="URL", help="A running worker.")]
Token = Annotated[
    str | None,
    Option("--token", metavar="TOKEN", envvar="SEGUE_TOKEN", help="A token for --url."),
]
Subsonic = Annotated[
    str | None, Option("--subsonic", metavar="URL", help="A Subsonic server, such as Navidrome.")
]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings, in TOML.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]

Files = Annotated[
    list[Path], Argument(metavar="FILE...", help="Histories: files, folders or zips.")
]
Owner = Annotated[
    str | None, Option("--user", metavar="NAME", help="Whose plays a personal export holds.")
]
Timezone = Annotated[
    str | None,
    Option("--timezone", metavar="ZONE", help="The zone of times without one; UTC by default."),
]
Columns = Annotated[
    list[str] | None,
    Option("--columns", metavar="FIELD=COLUMN,...", help="Name a table's columns: user=member."),
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read a date such as 03/04/2021.")
]


def pairs_of(values: list[str] | None, flag: str) -> dict[str, str]:
    """The pairs given to a repeatable option.

    >>> pairs_of(["user=member,title=song", "artist=band"], "--columns")
    {'user': 'member', 'title': 'song', 'artist': 'band'}
    """
    pairs = [pair.partition("=") for value in values or () for pair in value.split(",")]
    if not all(key and value for key, _, value in pairs):
        raise SegueError(f"{flag} takes pairs such as name=value, with commas between them")
    return {key.strip(): value.strip() for key, _, value in pairs}


def refuse_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise SegueError(f"{path} already exists. Name a new file, or add --force")
