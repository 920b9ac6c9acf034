"""Opening a request as the query that kernels read."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from scoring.request.names import Names
from scoring.request.opening import open_query
from scoring.request.query import Query
from scoring.request.shaping import shape
from scoring.settings import EngineSettings
from scoring.sums import Sums
from state.facts.names import tidy
from state.facts.verdicts import BANNED_TRACKS, NO_HASHES, Hashes
from state.kernel import KernelArrays
from state.past.own import NOBODY
from state.state import State
from state.tables import NONE
from topics import limits
from topics.messages import TrackName
from topics.requests import Request, Seed

_GROWING_KINDS = {"tracks", "artists", "sessions", "users"}
_NO_SEEDS: np.ndarray = np.zeros(0, np.int64)


class Context:
    """The state, the settings and the working space, as every model gets them."""

    def __init__(self, state: State, settings: EngineSettings) -> None:
        self.state, self.tables, self.settings = state, state.tables, settings
        self.query = Query()
        self.query.extend("places", 10 * limits.LIST_LENGTH)  # a radio queue is cut from more
        # Whose request is open, if they have a history.
        self.listener: str | None = None
        self.names = Names(state)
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
        self.names.begin(self.listener)
        if request.recent:
            codes = self.names.seed_codes(request.recent)
        elif playing := people.playing_now.get(request.user):
            since: Any = playing.played_at
            if at - since <= self.settings.tables.session_gap:
                seed = Seed(track_id=playing.track_id, artist=playing.artist, title=playing.title)
                codes, playing_at = self.names.seed_codes([seed]), since
                self.names.begin(self.listener)  # it is no seed of the request's
        discover, declared = request.mode == "discover", self.settings.declared_only
        tables, query = self.tables, self.query
        open_query(tables, query, user, own, at, wanted, codes, playing_at, discover, declared)
        if request.recent and getattr(request.recent[-1], "track_id", "") is None:
            self._ban(self.names.tracks(request.recent[-1]))
        if request.exclude or request.region or request.only:
            self._restrict(request)
        if (verdicts := self.state.verdicts.hashes_of(request.user)) is not self._verdicts:
            self._take_verdicts(verdicts)
        if verdicts.bounds[BANNED_TRACKS] < verdicts.bounds[-1]:
            query.asked["filters_many"] = True
        shapes = request.tags or request.without_tags or request.boost or request.max_per_artist
        if shapes or request.candidates is not None:
            shape(request, self.state, self.names, query)

    @property
    def pads(self) -> bool:
        """Whether a short list is filled. Candidates are all listed, whatever the settings."""
        return self.settings.padding or self.query.asked["only_candidates"]

    def _take_verdicts(self, verdicts: Hashes) -> None:
        query, (values, bounds), self._verdicts = self.query, verdicts, verdicts
        query.extend("verdicts", len(values))
        query.extend("verdict_bounds", len(bounds))
        query.verdicts[: len(values)], query.verdict_bounds[:] = values, bounds
        query.asked["loves"] = loves = bounds[BANNED_TRACKS]
        query.asked["bans"] = len(values) - loves

    def _ban(self, tracks: Sequence[int]) -> None:
        self.query.banned[list(tracks)] = self.query.asked["number"]

    def _restrict(self, request: Request) -> None:
        query = self.query
        query.asked["filters_many"] = True
        if request.only:
            query.asked["declared_only"], query.asked["located_only"] = (
                True,
                request.only == "located",
            )
        names = request.exclude or []
        known, missed = self.names.by_id(names)
        tracks: list[int] = known[known != NONE].tolist()
        for name in map(names.__getitem__, missed):
            if isinstance(name, TrackName) and name.track_id is None:
                artist = self.names.artist(name, "exclude")
                if artist != NONE and not name.title:
                    query.asked["bans_artists"] = True
                    query.banned_artists[artist] = query.asked["number"]
            tracks += self.names.tracks(name)
        self._ban(tracks)
        if request.region:
            region, sets = tidy(request.region), self.state.catalogue.declarations.region_sets
            query.extend("regions", len(sets))
            query.regions_allowed[:] = [region in regions for regions in sets]
            query.asked["regional"] = True
