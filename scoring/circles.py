"""In a small community, a listener's token gets its answers from that listener's circle alone.

Among so few, a list that draws on everyone tells who plays what. Every count in the tables holds
everyone's listening, so a circle has an engine of its own, with copies of just these facts: its
members' plays and playlists, the declared catalogue with its tags, and ownerless playlists.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import Any

import numpy as np

from scoring.engine import Engine
from state.facts import export
from state.facts.batch import Batch, Plays
from state.facts.declarations import id_of, subject_of
from state.facts.stamps import OLDEST
from state.settings import UNBOUNDED
from state.state import SHORT_STEP, State
from state.steps import Job, Steps
from state.store.snapshot import copy_of
from topics import limits
from topics.messages import Forget, Playlist, Tagging, Track

SMALLEST_CROWD = 50
# Beyond this many plays in all circles, the least recently used go. A track counts as several.
_MOST_PLAYS = 5_000_000
_PLAYS_A_TRACK = 2
_FACTS_AT_ONCE = 128


class _Copy:
    """It notes what has changed, and copies that when it is next asked."""

    def __init__(self, whole: Engine, state: State, declarations: Iterable[Any] = ()) -> None:
        self._whole, self.engine = whole.state, Engine(whole.settings, state, whole.lineup)
        state.catalogue.former_ids = whole.state.catalogue.former_ids
        self._declarations = declarations
        self._tracks: dict[str, None] = {}
        self._taggings: dict[str, None] = {}
        self._is_behind = True
        self._copying: Steps | None = None
        self._rounds = 0

    @classmethod
    def of_catalogue(cls, whole: Engine) -> _Copy:
        return cls(
            whole, State(whole.settings.tables), whole.state.catalogue.declarations.messages()
        )

    @property
    def is_current(self) -> bool:
        return not self._is_behind and self._copying is None

    def note(self, batch: Batch) -> None:
        for part in batch:
            if isinstance(part, Track):
                self._tracks[id_of(part)], self._is_behind = None, True
            elif isinstance(part, Tagging):
                self._taggings[subject_of(part)], self._is_behind = None, True

    def catch_up(self) -> Steps:
        """Any number of callers may wait at once: they take turns at one copying."""
        wanted = self._rounds + (self._copying is not None) + self._is_behind
        while self._rounds < wanted or self._copying is not None:
            if self._copying is None:
                self._copying, self._is_behind = self._copy(), False
            try:
                next(self._copying)
            except StopIteration:
                self._copying, self._rounds = None, self._rounds + 1
            else:
                yield

    def _copy(self) -> Steps:
        declarations, tracks, taggings = (
            self._whole.catalogue.declarations,
            self._tracks,
            self._taggings,
        )
        self._tracks, self._taggings = {}, {}
        yield from self._whole.settled()
        facts: Iterator[Any] = chain(
            self._declarations, map(declarations.track, tracks), map(declarations.tagging, taggings)
        )
        while some_facts := list(islice(facts, _FACTS_AT_ONCE)):
            yield from self._apply(some_facts)

    def _apply(self, batch: Batch) -> Steps:
        yield from self.engine.applying(batch, OLDEST, SHORT_STEP)
        yield
        yield from self._whole.settled()


class Circle(_Copy):
    def __init__(self, whole: Engine, members: frozenset[str], catalogue: _Copy) -> None:
        # It reads its members' pasts from the whole's shelf, so it lasts while that is unchanged.
        past, theirs = whole.state.past, whole.state.people
        state = copy_of(catalogue.engine.state, past.shelf)
        state.past.is_recording, state.past.shards, state.past.held = False, past.shards, past.held
        state.tables.totals["horizon"] = whole.state.horizon
        state.tables.rules["window_plays"], state.cache.most_bytes = UNBOUNDED, 0
        state.people.follows, state.people.followers = theirs.follows, theirs.followers
        state.people.playing_now, state.verdicts = theirs.playing_now, whole.state.verdicts
        super().__init__(whole, state)
        self._members = members
        # What is yet to be copied. For plays, the first and last time.
        self._playlists = set(theirs.playlists)
        self._plays = dict.fromkeys(members, (0, limits.LATEST_TIME))

    @property
    def size(self) -> int:
        tables = self.engine.state.tables
        return int(tables.totals["reports"]) + _PLAYS_A_TRACK * tables.length("tracks")

    def note(self, batch: Batch) -> None:
        super().note(batch)
        for part in batch:
            if isinstance(part, Plays):
                self._note_plays(part)
            elif isinstance(part, Playlist):
                self._playlists.add(str(part.id))
        self._is_behind |= bool(self._plays or self._playlists)

    def _note_plays(self, plays: Plays) -> None:
        for user in self._members.intersection(plays.users):
            theirs = [number for number, name in enumerate(plays.users) if name == user]
            times = plays.rows["played_at"][np.isin(plays.rows["user"], theirs)]
            low, high = self._plays.get(user, (limits.LATEST_TIME, 0))
            self._plays[user] = min(low, int(times.min())), max(high, int(times.max()))

    def _copy(self) -> Steps:
        whole, playlists, plays = self._whole, self._playlists, self._plays
        self._playlists, self._plays = set(), {}
        yield from super()._copy()
        for playlist_id in self._in_order(playlists):
            batch: Batch = [Playlist(id=playlist_id, tracks=[])]
            if self._may_have(playlist_id):
                batch.append(export.playlist(whole, playlist_id))
            yield from self._apply(batch)
        for name, (low, high) in plays.items():
            for some, _ in export.plays_in_window(whole, name, False, low, high):
                first, last = some.rows["played_at"][[0, -1]].tolist()
                yield from self.engine.state.drop_plays(name, first, last)
                yield from self._apply([some])

    def _may_have(self, playlist_id: str) -> bool:
        people = self._whole.people
        if playlist_id not in people.playlists:
            return False
        owner = people.names[people.playlists[playlist_id][0]]
        return owner is None or owner in self._members

    def _in_order(self, changed: set[str]) -> list[str]:
        """Those to drop, then those to store, with an owner's later ones to keep their order."""
        people = self._whole.people
        kept = set(filter(self._may_have, changed))
        dropped = (changed - kept) & self.engine.state.people.playlists.keys()
        places: dict[str, int] = {}
        for owner in {people.playlists[it][0] for it in kept}:
            later = dropwhile(lambda it: it not in kept, people.playlists_of(owner))
            places |= {playlist_id: place for place, playlist_id in enumerate(later)}
        return [*dropped, *sorted(kept | places.keys(), key=lambda it: places.get(it, 0))]


class Circles:
    def __init__(self, whole: Engine) -> None:
        self._whole = whole
        self._circles: OrderedDict[frozenset[str], Circle] = OrderedDict()
        # What the circles were made from.
        self._basis: object = None
        # Each starts from this, since declaring a track takes far longer than copying its bytes.
        self._catalogue: _Copy | None = None

    def note(self, batch: Batch) -> None:
        """Take note of a batch that the whole engine has applied."""
        if self._catalogue is not None:
            self._catalogue.note(batch)
        forgotten = {part.user for part in batch if isinstance(part, Forget)}
        for members, circle in list(self._circles.items()):
            if members.isdisjoint(forgotten):
                circle.note(batch)
            else:
                del self._circles[members]

    def engine_for(self, user: str) -> Job[Engine]:
        """Use it before anything else runs."""
        people, tables = self._whole.state.people, self._whole.state.tables
        if (listeners := tables.totals["users"]) >= SMALLEST_CROWD:
            self._circles.clear()
            self._catalogue = None
            return self._whole
        members = people.follows.get(user, frozenset()) | {user}
        stored = tables.timeline.sizes
        if sum(stored[people.ids[it]] > 0 for it in members if it in people.ids) == listeners:
            return self._whole
        catalogue = self._catalogue = self._catalogue or _Copy.of_catalogue(self._whole)
        while not catalogue.is_current:
            yield from catalogue.catch_up()
        past = self._whole.state.past
        basis = self._whole.state.horizon, past.version, past.held, self._whole.lineup
        if self._basis != basis:
            self._basis = basis
            self._circles.clear()
        if members not in self._circles:
            self._circles[members] = Circle(self._whole, members, catalogue)
        circle = self._circles[members]
        self._circles.move_to_end(members)
        yield from circle.catch_up()
        while (
            len(self._circles) > 1 and sum(it.size for it in self._circles.values()) > _MOST_PLAYS
        ):
            self._circles.popitem(last=False)
        return circle.engine
