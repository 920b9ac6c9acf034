"""What is stored for a track: its details, and its declaration as far as that differs from them."""

from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from state.facts.batch import mention_of
from state.facts.ledger import Rivals, with_word
from state.facts.names import tidy
from topics.messages import EVERYWHERE, Track

# As in a reply: track_id, artist, title, album, uri, location.
Details = tuple[str, str | None, str | None, str | None, str | None, str | None]


class Declaration(Struct, array_like=True, omit_defaults=True, gc=False):
    """A track's newest `track` message, with the rights that were last stated."""

    stamp: int
    # By their places in a mention: the names that it does not share with the details.
    unlike: dict[int, str | None]
    duration_ms: Any = None
    available: Rivals[bool] = ()
    tags: Any = None
    regions: Rivals[list[str]] = ()
    number: int | None = None
    disc: int | None = None
    released: Any = None

    @property
    def is_available(self) -> bool | None:
        return all(value for _, value in self.available) if self.available else None

    @property
    def common_regions(self) -> list[str] | None:
        limited = [regions for _, regions in sorted(self.regions) if EVERYWHERE not in regions]
        if not limited:
            return max(self.regions)[1] if self.regions else None
        others = [set(map(tidy, regions)) for regions in limited[1:]]
        return [region for region in limited[0] if all(tidy(region) in it for it in others)]


class Entry(Struct, array_like=True, omit_defaults=True, gc=False):
    track_id: str
    artist: str | None
    title: str | None
    album: str | None
    uri: str | None
    location: str | None
    since: int = 0  # its first sighting, if only listeners' tokens have told of it
    declaration: Declaration | None = None

    @classmethod
    def bare(cls, track_id: str) -> Entry:
        return cls(track_id, None, None, None, None, None)

    def declared_names(self) -> Any:
        """As a mention, or None if it is not declared."""
        if self.declaration is None:
            return None
        names = astuple(self)[:5]
        if unlike := self.declaration.unlike:
            return tuple(map(unlike.get, range(5), names))
        return names

    def message(self) -> Track | None:
        if (declaration := self.declaration) is None:
            return None
        track_id, artist, title, album, uri = self.declared_names()
        return Track(
            track_id=track_id,
            artist=artist,
            title=title,
            album=album,
            uri=uri,
            location=self.location,
            tags=declaration.tags,
            available=declaration.is_available,
            regions=declaration.common_regions,
            duration_ms=declaration.duration_ms,
            disc=declaration.disc,
            number=declaration.number,
            released=declaration.released,
        )


def declared(track_id: str, message: Track, stamp: int, known: Entry | None) -> Entry:
    """An entry that holds a track's declaration after this message, and is yet to be described."""
    old = known.declaration if known else None
    available, regions = (old.available, old.regions) if old else ((), ())
    if message.available is not None:
        available = with_word(available, stamp, message.available)
    if message.regions is not None:
        regions = with_word(regions, stamp, message.regions)
    if known and old and stamp < old.stamp:
        return replace(known, declaration=replace(old, available=available, regions=regions))
    unlike: dict[int, str | None] = {0: None} if message.track_id is None else {}
    on_album = message.number, message.disc, message.released
    new = Declaration(
        stamp, unlike, message.duration_ms, available, message.tags, regions, *on_album
    )
    _, artist, title, album, uri = mention_of(message)
    return Entry(track_id, artist, title, album, uri, message.location, 0, new)
