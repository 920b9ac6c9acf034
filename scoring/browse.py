"""Looking up tracks and listeners, for people rather than for scores."""

import heapq
from itertools import chain, islice
from typing import Any

import numpy as np

from state.facts import export, reports
from state.facts.batch import Plays
from state.facts.names import fold, fold_artist, track_id_of
from state.kernel import Array, empty, i4, kernel
from state.past.own import NOBODY, has_played
from state.state import State
from state.steps import Job
from state.tables import LISTED, LISTEN, NONE, UNTIMED, Tables
from topics import limits
from topics.messages import Play
from topics.requests import Recommendation
from topics.stats import Profile

_TOP_ARTISTS = 10
_RECENT = 10
_FAVORITE_PLAYS = 3
_NAMES_AT_ONCE = 1000


@kernel
def _visible(tables: Tables, own: int, tracks: Array[int]) -> np.ndarray:
    visible = np.empty(len(tracks), np.bool_)
    for at, track in enumerate(tracks):
        about, audience = tables.tracks[track], tables.audience[track]
        public = about.declared or audience.playlists > 0 or audience.listeners > 1
        visible[at] = (public and not about.private) or has_played(tables, own, track)
    return visible


@kernel
def _last_heard(tables: Tables, own: int, count: int) -> Array[int]:
    timeline, tracks = tables.own_timeline[own], empty(count, i4)
    for place in range(len(timeline) - 1, -1, -1):
        if timeline[place].counted_as == LISTEN or timeline[place].counted_as == UNTIMED:
            count -= 1
            tracks[count] = timeline[place].track
            if count == 0:
                break
    return tracks[count:]


class Browser:
    def __init__(self, state: State) -> None:
        self._state = state

    def visible(self, tracks: np.ndarray, viewer: str | None) -> np.ndarray:
        """Those of the tracks that a listener may find: none that would give one person away."""
        if viewer is None:
            return tracks
        return tracks[_visible(self._state.tables, self._state.cache.own(viewer), tracks)]

    def find(
        self, artist: str, title: str | None, n: int, viewer: str | None
    ) -> list[Recommendation]:
        catalogue = self._state.catalogue
        if title is not None:
            tracks = catalogue.named[track_id_of(None, artist, title)]
        else:
            tracks = catalogue.artists.tracks_of(fold_artist(artist))
        visible = self.visible(np.array(tracks, np.int64), viewer)
        return self.tracks(visible[:n], 1.0)

    def listeners(self, prefix: str, n: int, part: str) -> Job[list[str]]:
        state, prefix, part = self._state, prefix.casefold(), fold(part)
        first: list[str] = []
        in_window = np.flatnonzero(state.tables.timeline.sizes).tolist()
        names = chain(
            filter(None, map(state.people.names.__getitem__, in_window)), state.past.names()
        )
        while some := list(islice(names, _NAMES_AT_ONCE)):
            some = [it for it in some if it.casefold().startswith(prefix)]
            first = heapq.nsmallest(
                n, {*first, *(it for it in some if not part or part in fold(it))}
            )
            yield
        return first

    def profile(self, name: str) -> Profile | None:
        state, tables = self._state, self._state.tables
        if (own := state.cache.own(name)) == NOBODY:
            return None
        heard = _last_heard(tables, own, _RECENT)
        recent = [Recommendation(0.0, *it) for it in state.cache.details_of(name, heard)]
        self.add_own_uris(name, heard, recent)
        user = state.people.ids.get(name)
        plays = state.past.head_of(name).plays + (
            0 if user is None else int(tables.users["plays"][user])
        )
        return Profile(name, plays, self._top_artists(name, own), recent)

    def listens(self, name: str, after: int, before: int, n: int) -> list[Play]:
        """Newest first, the last between two times. With only an `after`, the first after it."""
        state = self._state
        timeline = state.tables.own_timeline[state.cache.own(name)]
        times, counted_as = timeline["time"], timeline["counted_as"]
        is_between = (times > after) & (times < (before or limits.LATEST_TIME))
        places = np.flatnonzero(is_between & ((counted_as == LISTEN) | (counted_as == UNTIMED)))
        places = places[:n] if after and not before else places[-n:]
        if not len(places):
            return []
        # The timeline has a place for each report, as an export has a message.
        low = int(times[places[0]])
        first = np.flatnonzero((times == low) & (timeline["nature"] != LISTED))[0]
        wanted = (places - first).tolist()
        reported = chain.from_iterable(map(Plays.messages, export.plays(state, name, low)))
        plays = list(islice(reported, wanted[-1] + 1))
        return [plays[at] for at in reversed(wanted)]

    def forgotten_favorites(self, name: str, since: int, n: int) -> list[str]:
        """The ids of the declared tracks that they chose most, and have not played since a time."""
        tables = self._state.tables
        tallies = tables.own_tracks[self._state.cache.own(name)]
        chosen = tallies["plays"] - tallies["autoplays"] - tallies["skips"]
        places = np.flatnonzero((chosen >= _FAVORITE_PLAYS) & (tallies["last"] < since))
        about = tables.tracks[tracks := tallies["key"][places] - 1]
        order = np.lexsort((about["tiebreak"], chosen[places]))[::-1]
        best = tracks[order[about["declared"][order]][:n]]
        return [it[0] for it in self._state.cache.details_of(name, best)]

    def _top_artists(self, name: str, own: int) -> list[tuple[str, int]]:
        """Each is spelled as in their track that the user plays most."""
        tables = self._state.tables
        tallies = tables.own_tracks[own]
        played = np.flatnonzero(tallies["plays"])
        tracks, counts = tallies["key"][played] - 1, tallies["plays"][played]
        about = tables.tracks[tracks]
        order = np.lexsort((about["tiebreak"], counts))[::-1]
        order = order[about["artist"][order] != NONE]
        _, first, whose = np.unique(about["artist"][order], return_index=True, return_inverse=True)
        plays = np.bincount(whose, counts[order]).astype(np.int64)
        leading = plays >= np.sort(plays)[-_TOP_ARTISTS:][:1]
        details = self._state.cache.details_of(name, tracks[order[first[leading]]])
        top = zip((it[1] for it in details), plays[leading].tolist(), strict=True)
        return heapq.nsmallest(_TOP_ARTISTS, top, key=lambda it: (-it[1], fold(it[0])))

    def add_own_uris(self, name: str, tracks: Array[int], listed: list[Recommendation]) -> None:
        """A uri that a listener's token sent is in no list but theirs."""
        user = self._state.people.ids.get(name)
        if user is None or all(it.uri for it in listed):
            return
        mentions = np.asarray(
            reports.last_mentions(self._state.tables, user, self._state.cache.own(name), tracks)
        )
        places = np.flatnonzero(mentions != NONE)
        spelled = self._state.catalogue.spellings.spelled(mentions[places])
        for at, mention in zip(places.tolist(), spelled, strict=True):
            listed[at].uri = listed[at].uri or mention[4] or None

    def tracks(self, tracks: Array[int] | np.ndarray, score: float = 0.0) -> list[Recommendation]:
        details: list[Any] = self._state.catalogue.details_of(tracks)
        return [Recommendation(score, *it) for it in details]
