"""From a request's names to the query that kernels read."""

import weakref
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from scoring.request.opening import ARTIST_SHIFT, AUTOPLAY, SKIPPED, STAND_IN, open_query
from scoring.request.query import Query
from scoring.settings import EngineSettings
from scoring.sums import Sums
from state.facts.names import fold, track_id_of
from state.facts.verdicts import BANNED_TRACKS, NO_HASHES, Hashes
from state.kernel import KernelArrays
from state.past.own import NOBODY
from state.state import State
from state.tables import NONE
from topics import limits
from topics.errors import InvalidRequest
from topics.messages import TrackName
from topics.requests import Request, Seed

# A seed artist is stood in for by this many of its hits.
HITS_FOR_ARTIST = 3
_MOST_NAMESAKES = 1000
_MOST_UNMATCHED = 100
_GROWING_KINDS = {"tracks", "artists", "sessions", "users"}
_track_id, _skipped, _autoplay = map(attrgetter, ("track_id", "skipped", "autoplay"))
_NO_SEEDS: np.ndarray = np.zeros(0, np.int64)


class Context:
    """The state, the settings and the working space, as every model gets them."""

    def __init__(self, state: State, settings: EngineSettings) -> None:
        self.state, self.tables, self.settings = state, state.tables, settings
        self.query = Query()
        self.query.extend("places", 10 * limits.LIST_LENGTH)  # a radio queue is cut from more
        # Whose request is open, if they have a history.
        self.listener: str | None = None
        self._unmatched: dict[object, Seed] = {}
        self._take_verdicts(NO_HASHES)
        self._sums: dict[tuple[str, str], Sums] = {}
        self._sizes: list[int] = []
        self._growing: weakref.WeakSet[KernelArrays] = weakref.WeakSet()
        self.keep_up(self.query)

    def keep_up(self, table: KernelArrays) -> None:
        """Keep a table's columns per track, artist, session and user as long as the state's."""
        self._growing.add(table)
        self._sizes = []
        self.grow()

    def sums(self, kind: str, purpose: str = "") -> Sums:
        """Sums over "tracks", "artists", "sessions", "users" or "tags". Leave them cleared."""
        sums = self._sums.get((kind, purpose))
        if sums is None:
            sums = self._sums[kind, purpose] = Sums()
            self._sizes = []
            self.grow()
        return sums

    def grow(self) -> None:
        """Make room for whatever the state has gained."""
        lengths = self.tables.lengths()
        if self._sizes and all(map(int.__le__, lengths, self._sizes)):
            return
        self._sizes = [length + length // 8 + 8 for length in lengths]
        sizes = dict(zip(self.tables.kinds, self._sizes, strict=True))
        for table in self._growing:
            for kind in table.kinds.keys() & _GROWING_KINDS:
                table.extend(kind, sizes[kind])
        for (kind, _), sums in self._sums.items():
            sums.extend("items", sizes[kind] + 1)  # `add_at` writes one past the last

    def open(self, request: Any, wanted: int) -> None:
        """Begin a request, for at most `wanted` tracks."""
        people, codes, playing_at = self.state.people, _NO_SEEDS, NONE
        at = self.state.newest_time() if request.at is None else request.at
        user, own = people.ids.get(request.user, NONE), self.state.cache.own(request.user)
        self.listener = request.user if own != NOBODY else None
        if self.listener and self.state.horizon:
            self.grow()  # for the tracks that the cache has borrowed
        self._unmatched.clear()
        if request.recent:
            codes = self._seed_codes(request.recent)
        elif playing := people.playing_now.get(request.user):
            since: Any = playing.played_at
            if at - since <= self.settings.tables.session_gap:
                seed = Seed(track_id=playing.track_id, artist=playing.artist, title=playing.title)
                codes, playing_at = self._seed_codes([seed]), since
        filters = request.mode == "discover", self.settings.declared_only
        open_query(self.tables, self.query, user, own, at, wanted, codes, playing_at, *filters)
        if request.recent and getattr(request.recent[-1], "track_id", "") is None:
            self._ban(self.tracks_named(request.recent[-1]))
        if request.exclude or request.region:
            self._restrict(request)
        if (verdicts := self.state.verdicts.hashes_of(request.user)) is not self._verdicts:
            self._take_verdicts(verdicts)
        if verdicts.bounds[BANNED_TRACKS] < verdicts.bounds[-1]:
            self.query.asked["filters_many"] = True

    def _take_verdicts(self, verdicts: Hashes) -> None:
        query, (values, bounds), self._verdicts = self.query, verdicts, verdicts
        query.extend("verdicts", len(values))
        query.extend("verdict_bounds", len(bounds))
        query.verdicts[: len(values)], query.verdict_bounds[:] = values, bounds
        query.asked["loves"] = loves = bounds[BANNED_TRACKS]
        query.asked["bans"] = len(values) - loves

    def unmatched(self) -> list[TrackName] | None:
        """The seeds of the last `recent` that match neither a track nor an artist, if any."""
        if not self._unmatched:
            return None
        return [
            TrackName(
                track_id=key if isinstance(key, str) else None, artist=it.artist, title=it.title
            )
            for key, it in self._unmatched.items()
        ]

    def tracks_named(self, name: TrackName | str | int) -> Sequence[int]:
        """The tracks that a request means by an id, or by an artist and a title."""
        catalogue = self.state.catalogue
        if isinstance(name, TrackName):
            if name.track_id is None:
                if not (name.artist and name.title):
                    return ()
                by_name = track_id_of(None, name.artist, name.title)
                tracks = catalogue.named[by_name] or self.tracks_named(by_name)
                return [*tracks, *self._lent("name", by_name)["row"]] if self.listener else tracks
            name = name.track_id
        return self._or_lent(catalogue.track_named(str(name)), str(name))

    def _or_lent(self, track: int, track_id: str) -> Sequence[int]:
        if track != NONE:
            return (track,)
        return self._lent("track", track_id)["row"].tolist() if self.listener else ()

    def _lent(self, field: str, text: str) -> np.ndarray:
        return self.state.cache.lent_tracks(self.listener, field, text)

    def _seed_codes(self, recent: list[Any]) -> np.ndarray:
        try:
            names = list(map(_track_id, recent))
        except AttributeError:
            return self._seed_codes(
                [it if type(it) is Seed else Seed(track_id=it) for it in recent]
            )
        tracks, missing = self.state.catalogue.tracks_named(
            [it if type(it) is str else "" for it in names]
        )
        if not (missing or any(map(_skipped, recent)) or any(map(_autoplay, recent))):
            return tracks
        codes = []
        unknown: dict[object, int] = {}
        artists: dict[str | None, int] = {}  # a session has few, and each takes a while to find
        for seed, track in zip(recent, tracks.tolist(), strict=True):
            if track == NONE or seed.skipped or seed.autoplay:
                codes += self._unusual_seed(seed, track, unknown, artists)
            else:
                codes.append(track)
        return np.array(codes, np.int64)

    def _unusual_seed(self, seed: Seed, track: int, unknown: dict, artists: dict) -> list[int]:
        flags = SKIPPED * bool(seed.skipped) | AUTOPLAY * bool(seed.autoplay)
        name = seed.track_id
        tracks = self._or_lent(track, name) if type(name) is str else self.tracks_named(seed)
        if tracks:
            return [(tracks[0] if len(tracks) == 1 else self._best_known(tracks)) | flags]
        if not seed.artist or (artist := artists.get(seed.artist)) is None:
            artist = artists[seed.artist] = self._artist_of(seed, "recent")
        if seed.track_id is None and not (seed.title or seed.skipped) and artist != NONE:
            hits = self.tables.hits[artist]["item"][:HITS_FOR_ARTIST].tolist()
            return [track | flags | STAND_IN for track in reversed(hits)]
        key = (seed.artist, seed.title) if seed.track_id is None else str(seed.track_id)
        if artist == NONE and len(self._unmatched) < _MOST_UNMATCHED:
            self._unmatched[key] = seed
        track = NONE - 1 - unknown.setdefault(key, len(unknown))
        return [track & 0xFFFFFFFF | flags | (artist + 1) << ARTIST_SHIFT]

    def _best_known(self, namesakes: Sequence[int]) -> int:
        """The most heard. What a listener's token made up does not stand for another track."""
        about = self.tables.tracks

        def standing(track: int) -> tuple[Any, ...]:
            reach, trusted = about["reach"][track], not about["made_up"][track]
            return (
                not about["private"][track],
                trusted and reach > 0,
                reach,
                about["tiebreak"][track],
            )

        return max(namesakes[:_MOST_NAMESAKES], key=standing)

    def _artist_of(self, name: TrackName, field: str) -> int:
        if name.artist:
            artist = self.state.catalogue.artists.named(by := fold(name.artist))
            return (
                artist
                if artist != NONE or not self.listener
                else int(self._lent("artist", by)["artist_row"].max(initial=NONE))
            )
        if name.track_id is None:
            raise InvalidRequest(f"each item of {field} needs a track_id or an artist")
        return NONE

    def _ban(self, tracks: Sequence[int]) -> None:
        self.query.banned[list(tracks)] = self.query.asked["number"]

    def _restrict(self, request: Request) -> None:
        query = self.query
        query.asked["filters_many"] = True
        tracks: list[int] = []
        for name in request.exclude or ():
            if isinstance(name, TrackName) and name.track_id is None:
                artist = self._artist_of(name, "exclude")
                if artist != NONE and not name.title:
                    query.asked["bans_artists"] = True
                    query.banned_artists[artist] = query.asked["number"]
            tracks += self.tracks_named(name)
        self._ban(tracks)
        if request.region:
            region, sets = fold(request.region), self.state.catalogue.declarations.region_sets
            query.extend("regions", len(sets))
            query.regions_allowed[:] = [region in regions for regions in sets]
            query.asked["regional"] = True
