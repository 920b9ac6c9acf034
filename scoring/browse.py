"""Looking up tracks and listeners, for people rather than for scores."""

import heapq
from typing import Any

import numpy as np

from state.derived.tallies import has_played
from state.facts import reports
from state.facts.names import fold, track_id_of
from state.kernel import Array, empty, i4, kernel
from state.state import State
from state.tables import LISTEN, NONE, UNTIMED, Tables
from topics.requests import Recommendation
from topics.stats import Profile

_TOP_ARTISTS = 10
_RECENT = 10


@kernel
def _visible(tables: Tables, user: int, tracks: Array[int]) -> np.ndarray:
    visible = np.empty(len(tracks), np.bool_)
    for at, track in enumerate(tracks):
        about, audience = tables.tracks[track], tables.audience[track]
        public = about.declared or audience.playlists > 0 or audience.listeners > 1
        visible[at] = (public and not about.private) or has_played(tables, user, track)
    return visible


@kernel
def _last_heard(tables: Tables, user: int, count: int) -> Array[int]:
    timeline, tracks = tables.timeline[user], empty(count, i4)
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
        return tracks[
            _visible(self._state.tables, self._state.people.ids.get(viewer, NONE), tracks)
        ]

    def find(
        self, artist: str, title: str | None, n: int, viewer: str | None
    ) -> list[Recommendation]:
        catalogue = self._state.catalogue
        if title is not None:
            tracks = catalogue.named[track_id_of(None, artist, title)]
        else:
            tracks = catalogue.artists.tracks_of(fold(artist))
        visible = self.visible(np.array(tracks, np.int64), viewer)
        return [self.track(track, 1.0) for track in visible[:n].tolist()]

    def listeners(self, prefix: str, n: int) -> list[str]:
        people, stored = self._state.people, self._state.tables.timeline.sizes
        prefix = prefix.casefold()
        names = (it for it in people.ids if it.casefold().startswith(prefix))
        return heapq.nsmallest(n, (it for it in names if stored[people.ids[it]]))

    def profile(self, name: str) -> Profile | None:
        tables, user = self._state.tables, self._state.people.ids.get(name)
        if user is None:
            return None
        heard = _last_heard(tables, user, _RECENT)
        recent = [self.track(track) for track in heard.tolist()]
        self.add_own_uris(name, heard, recent)
        return Profile(name, int(tables.users["plays"][user]), self._top_artists(user), recent)

    def _top_artists(self, user: int) -> list[tuple[str, int]]:
        """Each is spelled as in their track that the user plays most."""
        tables, catalogue = self._state.tables, self._state.catalogue
        tallies = tables.user_tracks[user]
        played = np.flatnonzero(tallies["plays"])
        tracks, counts = tallies["key"][played] - 1, tallies["plays"][played]
        artists = tables.tracks["artist"][tracks]
        plays = np.bincount(artists - NONE, counts, minlength=1)[1:]
        known = np.flatnonzero(plays)
        least = np.sort(plays[known])[-_TOP_ARTISTS:][:1]
        leaders = known[plays[known] >= least].tolist()
        top = []
        for artist in heapq.nsmallest(
            _TOP_ARTISTS, leaders, key=lambda it: (-plays[it], catalogue.artists.names[it])
        ):
            theirs = np.flatnonzero(artists == artist)
            order = np.lexsort((tables.tracks["tiebreak"][tracks[theirs]], counts[theirs]))
            top.append((str(self.track(tracks[theirs[order[-1]]]).artist), int(plays[artist])))
        return top

    def add_own_uris(self, name: str, tracks: Array[int], listed: list[Recommendation]) -> None:
        """A uri that a listener's token sent is in no list but theirs."""
        tables, mentions = self._state.tables, self._state.catalogue.spellings.mentions
        user = self._state.people.ids.get(name)
        if user is None or all(it.uri for it in listed):
            return
        for it, mention in zip(
            listed, reports.last_mentions(tables, user, tracks).tolist(), strict=True
        ):
            spelled: Any = mention != NONE and mentions[mention]
            it.uri = it.uri or (spelled and spelled[4]) or None

    def track(self, track: int, score: float = 0.0) -> Recommendation:
        details: Any = self._state.catalogue.details[track]
        return Recommendation(score, *details)
