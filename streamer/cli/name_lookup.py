"""From what a person types to the tracks and listeners that they mean."""

import re
from typing import TYPE_CHECKING

from streamer.cli.output import say
from topics import limits
from topics.errors import SegueError

if TYPE_CHECKING:
    from streamer.cli.targets.interface import QueryableTarget
    from topics.requests import Recommendation

_DASH = re.compile(r" [-–—] ")
_MOST_DASHES = 8
_SUGGESTIONS = 5


class UnknownName(SegueError):
    pass


def label_of(track: Recommendation) -> str:
    """What to type for a track."""
    return (
        f"{track.artist} - {track.title}"
        if track.artist and track.title
        else f"id:{track.track_id}"
    )


def track_named(text: str, queryable: QueryableTarget | None) -> dict[str, str]:
    """A request's name for "Artist - Title", "Artist" or "id:ID".

    Names can hold dashes too, so each way to split one is looked up, where that is possible.

    >>> track_named("Old Quillon - Salt Radio - Live", None)
    {'artist': 'Old Quillon', 'title': 'Salt Radio - Live'}
    """
    if not text.strip() or len(text) > limits.TEXT_LENGTH:
        raise SegueError(f"a track's name has 1 to {limits.TEXT_LENGTH} characters")
    if text.startswith("id:"):
        return {"track_id": text.removeprefix("id:")}
    dashes = list(_DASH.finditer(text := text.strip()))[:_MOST_DASHES]
    readings = [{"artist": text[: dash.start()], "title": text[dash.end() :]} for dash in dashes]
    for name in [*readings, {"artist": text}]:
        if queryable is None or queryable.knows(name["artist"], name.get("title")):
            return name
    near = queryable.search(_DASH.sub(" ", text), _SUGGESTIONS) if queryable else []
    labels = ", ".join(f'"{label}"' for label in dict.fromkeys(map(label_of, near)))
    raise UnknownName(
        f'no track or artist is named "{text}"' + f". Near matches: {labels}" * bool(near)
    )


def listener_meant(user: str | None, queryable: QueryableTarget | None) -> str | None:
    """The named user, or else a store's only listener. It says when a list is not personal."""
    known = queryable.listeners(user or "", _SUGGESTIONS) if queryable else None
    if known is None:
        return user
    if user is None and len(known) == 1:
        say(f"For {known[0]}, the only listener.")
        return known[0]
    if user is None and known:
        say(f"This list is not personal. For one that is, add --user, such as --user {known[0]}")
    elif user is not None and user not in known:
        say(f"There is no listener named {user}, so this list is not personal.")
    return user
