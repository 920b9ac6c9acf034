"""Users: their ids, playlists, follows and what they are playing now."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from state.facts.names import stable_hash
from state.facts.pool import Pool
from state.kernel import Array
from state.past.keys import listener_key, place_of
from state.tables import NONE, Tables
from topics.messages import PlayingNow

_HASHED_LABEL = re.compile(r"#[0-7][0-9a-f]{15}")


def label_of(session: str) -> int:
    """Only the hash of a session's name is stored. An export spells it as `#` and hex digits."""
    return int(session[1:], 16) if _HASHED_LABEL.fullmatch(session) else stable_hash(session)


def playlist_label(playlist_id: str) -> int:
    """Negative, so that no session has it."""
    return ~stable_hash("playlist\n" + playlist_id)


class People:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        # What is stored. A name is None in a free row, and for the owner of an ownerless playlist.
        self.names: list[str | None] = []
        self.playlists: dict[str, tuple[int, int]] = {}  # owner and stamp, in order of storing
        self.follows: dict[str, frozenset[str]] = {}
        self.playing_now: dict[str, PlayingNow] = {}
        self.sources: list[str | None] = []
        # What `reindex` derives.
        self.ids: dict[str, int] = {}
        self.source_ids: dict[str, int] = {}
        self.followers: dict[str, set[str]] = {}
        self._owned: dict[int, dict[str, int]] = {}  # the stamps of each listener's playlists
        self._rows = Pool(tables, "users")
        self._free_sources: list[int] = []
        self.new_sources: list[int] = []  # in this batch

    def reindex(self) -> None:
        self.ids = {name: user for user, name in enumerate(self.names) if name is not None}
        self.source_ids = {name: at for at, name in enumerate(self.sources) if name is not None}
        for user, friends in self.follows.items():
            for friend in friends:
                self.followers.setdefault(friend, set()).add(user)
        for playlist_id, (owner, stamp) in self.playlists.items():
            self._own(playlist_id, owner, stamp)
        self._rows.keep_only(np.flatnonzero(self._tables.users["tiebreak"]))
        self._free_sources = [at for at, name in enumerate(self.sources) if name is None]

    def intern(self, names: list[str]) -> list[int]:
        ids: list[Any] = list(map(self.ids.get, names))
        if None not in ids:
            return ids
        new = list({name: None for name, user in zip(names, ids, strict=True) if user is None})
        users = self._add(new, list(map(stable_hash, new)))
        self._tables.users["place"][users] = [place_of(listener_key(name)) for name in new]
        self.ids.update(zip(new, users, strict=True))
        return list(map(self.ids.__getitem__, names))

    def intern_source(self, name: str) -> int:
        if name not in self.source_ids:
            source = self._free_sources.pop() if self._free_sources else len(self.sources)
            self.sources[source : source + 1], self.source_ids[name] = [name], source
            self._tables.extend("sources", len(self.sources))
            self.new_sources.append(source)
        return self.source_ids[name]

    def release_sources(self, sources: Array[int]) -> None:
        """Erase these, and new ones, if no report has them: a device may name its owner."""
        for source in {*sources.tolist(), *self.new_sources}:
            if not self._tables.source_uses[source]:
                del self.source_ids[str(self.sources[source])]
                self.sources[source] = None
                self._free_sources.append(source)
        self.new_sources.clear()

    def playlists_of(self, owner: int) -> list[str]:
        """A listener's, in the order of their timeline."""
        stamps = self._owned.get(owner, {})
        return sorted(stamps, key=stamps.__getitem__)

    def playlist_count(self, owner: int) -> int:
        return len(self._owned.get(owner, ()))

    def add_playlist(self, playlist_id: str, user: str | None, stamp: int, before: int) -> int:
        """Returns its owner. One with no user has its own, which may be the owner `before`."""
        if user is not None:
            [owner] = self.intern([user])
        elif before != NONE and self.names[before] is None:
            owner = before
        else:
            [owner] = self._add([None], [~playlist_label(playlist_id)])
            self._tables.users["anonymous"][owner] = True
        self.playlists[playlist_id] = owner, stamp
        self._own(playlist_id, owner, stamp)
        return owner

    def remove_playlist(self, playlist_id: str) -> None:
        owner, _ = self.playlists.pop(playlist_id)
        self._owned.get(owner, {}).pop(playlist_id, None)

    def _own(self, playlist_id: str, owner: int, stamp: int) -> None:
        if self.names[owner] is not None:
            self._owned.setdefault(owner, {})[playlist_id] = stamp

    def _add(self, names: Sequence[str | None], tiebreaks: list[int]) -> list[int]:
        users = self._rows.take(len(names))
        self._tables.users["tiebreak"][users], self._tables.pasts[users] = tiebreaks, 0
        self.names += [None] * (self._tables.length("users") - len(self.names))
        for user, name in zip(users.tolist(), names, strict=True):
            self.names[user] = name
        return users.tolist()

    def set_follow(self, user: str, friend: str, follows: bool) -> bool:
        friends = self.follows.get(user, frozenset())
        if (friend in friends) == follows:
            return False
        self.follows[user] = friends ^ {friend}
        self.followers.setdefault(friend, set()).symmetric_difference_update({user})
        if not self.follows[user]:
            del self.follows[user]
        if not self.followers[friend]:
            del self.followers[friend]
        return True

    def set_playing(self, user: str, message: PlayingNow | None) -> bool:
        known = self.playing_now.pop(user, None)
        if message is not None:
            self.playing_now[user] = message
        return known != message

    def follows_with(self, name: str) -> list[tuple[str, str]]:
        """Each user and friend of whom this is one."""
        mine = [(name, friend) for friend in self.follows.get(name, ())]
        return mine + [(follower, name) for follower in self.followers.get(name, ())]

    def release(self, users: np.ndarray) -> None:
        """Erase the names, the playlists and the rows of users whose reports are gone."""
        for user in users.tolist():
            del self.ids[str(self.names[user])]
            self.names[user] = None
            for playlist_id in self._owned.pop(user, ()):
                del self.playlists[playlist_id]
        self._rows.give(users)
