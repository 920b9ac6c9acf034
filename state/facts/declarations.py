"""What `track` and `tags` messages say. One by name also holds for that name's tracks with ids."""

from typing import NamedTuple

from state.facts.artists import NO_ARTIST
from state.facts.batch import mention_of
from state.facts.names import fold, track_id_of
from state.facts.tags import Tagsets
from state.tables import NONE, Tables
from topics.messages import EVERYWHERE, Tagging, Track


class Terms(NamedTuple):
    """What is declared of one track."""

    declared: bool = False
    available: bool = True
    regions: int = 0  # its place in `region_sets`
    tagset: int = NONE
    location: str | None = None


UNDECLARED = Terms()


def id_of(message: Track | Tagging) -> str:
    return track_id_of(*mention_of(message)[:3])


def tagging_key(message: Tagging) -> str:
    if message.track_id is None and not message.title:
        return "artist:" + fold(message.artist or "")
    return "track:" + id_of(message)


def _rights_of(*declarations: Track | None) -> tuple[bool, tuple[str, ...]]:
    """Whether a track is offered, and its regions if it has a limit: each as first stated."""
    given = [it for it in declarations if it]
    available = next((it.available for it in given if it.available is not None), True)
    regions = next((it.regions for it in given if it.regions is not None), [EVERYWHERE])
    places = () if EVERYWHERE in regions else tuple(sorted(set(map(fold, regions))))
    return available and bool(regions), places


class Declarations:
    def __init__(self, tables: Tables) -> None:
        self.tagsets = Tagsets(tables)
        self.tracks: dict[str, Track] = {}
        self.taggings: dict[str, Tagging] = {}
        self.region_sets: dict[tuple[str, ...], int] = {(): 0}

    def put_track(self, track_id: str, message: Track) -> None:
        self.tracks[track_id] = message
        self._retag(track_id)

    def put_tagging(self, key: str, message: Tagging) -> None:
        self.taggings[key] = message
        if key.startswith("track:"):
            self._retag(key.removeprefix("track:"))
        else:
            self.tagsets.put(key, message.tags)

    def terms_of(self, track_id: str, name: str | None, artist: str) -> Terms:
        """`name` is the track's `named_id`, and `artist` is folded."""
        if not self.tracks and not self.tagsets.ids:
            return UNDECLARED
        own, by_name = self.tracks.get(track_id), self.tracks.get(name or track_id)
        declaration, (available, places) = own or by_name, _rights_of(own, by_name)
        keys = ["track:" + track_id, "track:" + (name or track_id)]
        if artist not in NO_ARTIST:
            keys.append("artist:" + artist)
        return Terms(
            declaration is not None,
            available,
            self.region_sets.setdefault(places, len(self.region_sets)),
            next((it for it in map(self.tagsets.of, keys) if it != NONE), NONE),
            declaration.location if declaration else None,
        )

    def restricts(self, track_id: str) -> bool:
        return _rights_of(self.tracks.get(track_id)) != (True, ())

    def _retag(self, track_id: str) -> None:
        given = (self.tracks.get(track_id), self.taggings.get(key := "track:" + track_id))
        self.tagsets.put(key, next((it.tags for it in given if it and it.tags), None))
