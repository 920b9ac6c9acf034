"""Which tracks and artists a request means by its names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scoring.request.opening import ARTIST_SHIFT, AUTOPLAY, SKIPPED, STAND_IN
from state.facts.names import fold_artist, track_id_of
from state.state import State
from state.tables import NONE
from topics import limits
from topics.errors import InvalidRequest
from topics.messages import TrackName
from topics.requests import Seed

# A seed artist is stood in for by this many of its hits.
HITS_FOR_ARTIST = 3
_MOST_NAMESAKES = 1000
_MOST_UNMATCHED = 100


class Names:
    """It finds what is in the catalogue, and what only the listener's own past has."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._listener: str | None = None
        self._unmatched: dict[object, TrackName] = {}

    def begin(self, listener: str | None) -> None:
        self._listener = listener
        self._unmatched.clear()

    def unmatched(self) -> list[TrackName] | None:
        """The seeds and candidates that match neither a track nor an artist, if any."""
        return list(self._unmatched.values()) if self._unmatched else None

    def _note_unmatched(self, name: TrackName) -> None:
        if len(self._unmatched) < _MOST_UNMATCHED:
            track_id = None if name.track_id is None else str(name.track_id)
            self._unmatched[track_id or (name.artist, name.title)] = TrackName(
                track_id=track_id, artist=name.artist, title=name.title
            )

    def by_id(self, names: Sequence[Any]) -> tuple[np.ndarray, list[int]]:
        """The catalogue's track for each name's id, and the places of the rest, which are NONE."""
        given = [it if type(it) is str or type(it) is int else it.track_id for it in names]
        ids = [it if type(it) is str else "" if it is None else str(it) for it in given]
        tracks, missing = self._state.catalogue.tracks_named(ids)
        return tracks, np.flatnonzero(tracks == NONE).tolist() if missing else []

    def candidates(self, names: list[Any]) -> np.ndarray:
        """The track that each name means, and for an artist alone all of theirs."""
        tracks, missed = self.by_id(names)
        others: list[int] = []
        for place in missed:
            others += self._unusual_candidate(names[place])
            if len(others) > limits.CANDIDATES:
                break
        tracks = np.append(tracks[tracks != NONE], np.array(others, np.int64))
        if len(tracks) > limits.CANDIDATES:
            raise InvalidRequest(f"candidates names over {limits.CANDIDATES:,} tracks")
        return tracks

    def _unusual_candidate(self, given: TrackName | str | int) -> list[int]:
        name = given if isinstance(given, TrackName) else TrackName(track_id=given)
        if tracks := self.tracks(name):
            return [tracks[0] if len(tracks) == 1 else self._best_known(tracks)]
        artist = self.artist(name, "candidates")
        if artist != NONE and name.track_id is None and not name.title:
            return self._state.tables.hits[artist]["item"].tolist()
        self._note_unmatched(name)
        return []

    def tracks(self, name: TrackName | str | int) -> Sequence[int]:
        """The tracks that a request means by an id, or by an artist and a title."""
        catalogue = self._state.catalogue
        if isinstance(name, TrackName):
            if name.track_id is None:
                if not (name.artist and name.title):
                    return ()
                by_name = track_id_of(None, name.artist, name.title)
                tracks = catalogue.named[by_name] or self.tracks(by_name)
                return [*tracks, *self._lent("name", by_name)["row"]] if self._listener else tracks
            name = name.track_id
        return self._or_lent(catalogue.track_named(str(name)), str(name))

    def _or_lent(self, track: int, track_id: str) -> Sequence[int]:
        if track != NONE:
            return (track,)
        if successor := self._state.catalogue.former_ids.successors.get(track_id):
            return self.tracks(successor)
        return self._lent("track", track_id)["row"].tolist() if self._listener else ()

    def _lent(self, field: str, text: str) -> np.ndarray:
        return self._state.cache.lent_tracks(self._listener, field, text)

    def seed_codes(self, recent: list[Any]) -> np.ndarray:
        tracks, missed = self.by_id(recent)
        flagged = [it for it in recent if type(it) is Seed and (it.skipped or it.autoplay)]
        if not (missed or flagged):
            return tracks
        codes = []
        unknown: dict[object, int] = {}
        artists: dict[str | None, int] = {}  # a session has few, and each takes a while to find
        for given, track in zip(recent, tracks.tolist(), strict=True):
            seed = given if type(given) is Seed else Seed(track_id=given)
            if track == NONE or seed.skipped or seed.autoplay:
                codes += self._unusual_seed(seed, track, unknown, artists)
            else:
                codes.append(track)
        return np.array(codes, np.int64)

    def _unusual_seed(self, seed: Seed, track: int, unknown: dict, artists: dict) -> list[int]:
        flags = SKIPPED * bool(seed.skipped) | AUTOPLAY * bool(seed.autoplay)
        name = seed.track_id
        tracks = self.tracks(seed) if name is None else self._or_lent(track, str(name))
        if tracks:
            return [(tracks[0] if len(tracks) == 1 else self._best_known(tracks)) | flags]
        if not seed.artist or (artist := artists.get(seed.artist)) is None:
            artist = artists[seed.artist] = self.artist(seed, "recent")
        if seed.track_id is None and not (seed.title or seed.skipped) and artist != NONE:
            hits = self._state.tables.hits[artist]["item"][:HITS_FOR_ARTIST].tolist()
            return [track | flags | STAND_IN for track in reversed(hits)]
        key = (seed.artist, seed.title) if seed.track_id is None else str(seed.track_id)
        if artist == NONE:
            self._note_unmatched(seed)
        track = NONE - 1 - unknown.setdefault(key, len(unknown))
        return [track & 0xFFFFFFFF | flags | (artist + 1) << ARTIST_SHIFT]

    def _best_known(self, namesakes: Sequence[int]) -> int:
        """The most heard. What a listener's token made up does not stand for another track."""
        about = self._state.tables.tracks

        def standing(track: int) -> tuple[Any, ...]:
            reach, trusted = about["reach"][track], not about["made_up"][track]
            return (
                not about["private"][track],
                trusted and reach > 0,
                reach,
                about["tiebreak"][track],
            )

        return max(namesakes[:_MOST_NAMESAKES], key=standing)

    def artist(self, name: TrackName, field: str) -> int:
        if name.artist:
            artist = self._state.catalogue.artists.named(by := fold_artist(name.artist))
            return (
                artist
                if artist != NONE or not self._listener
                else int(self._lent("artist", by)["artist_row"].max(initial=NONE))
            )
        if name.track_id is None:
            raise InvalidRequest(f"each item of {field} needs a track_id or an artist")
        return NONE
