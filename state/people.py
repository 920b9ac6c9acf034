"""Users: their ids, playlists, follows and what they are playing now."""

import re
from typing import Any

import numpy as np

from state.batch import ABSENT
from state.ingest import unmark_sources_in_use
from state.names import stable_hash
from state.tables import Tables
from topics.messages import PlayingNow

_HASHED_LABEL = re.compile(r"#[0-7][0-9a-f]{15}")


def label_of(session: str) -> int:
    """Only the hash of a session's name is stored. An export spells it as `#` and hex digits."""
    return int(session[1:], 16) if _HASHED_LABEL.fullmatch(session) else stable_hash(session)


def playlist_label(playlist_id: str) -> int:
    return stable_hash("playlist\n" + playlist_id)


class People:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        # What is stored. A name is None once forgotten, and for the owner of an ownerless playlist.
        self.names: list[str | None] = []
        self.playlist_owners: dict[str, int] = {}
        self.follows: dict[str, frozenset[str]] = {}
        self.playing_now: dict[str, PlayingNow] = {}
        self.sources: list[str | None] = []
        # What `reindex` derives.
        self.ids: dict[str, int] = {}
        self.source_ids: dict[str, int] = {}
        self.followers: dict[str, set[str]] = {}

    def reindex(self) -> None:
        self.ids = {name: user for user, name in enumerate(self.names) if name is not None}
        self.source_ids = {name: at for at, name in enumerate(self.sources) if name is not None}
        for user, friends in self.follows.items():
            for friend in friends:
                self.followers.setdefault(friend, set()).add(user)

    def intern(self, names: list[str]) -> list[int]:
        ids: list[Any] = list(map(self.ids.get, names))
        if None not in ids:
            return ids
        for name in dict.fromkeys(names):
            if name not in self.ids:
                self.ids[name] = self._add(name, stable_hash(name))
        return [self.ids[name] for name in names]

    def intern_source(self, name: str) -> int:
        source = self.source_ids.setdefault(name, len(self.sources))
        if source == len(self.sources):
            self.sources.append(name)
        return source

    def release_sources(self, sources: np.ndarray) -> None:
        """Erase the names of those that no report has any more: a device may name its owner."""
        unused = np.zeros(len(self.sources), bool)
        unused[sources[sources != ABSENT]] = True
        unmark_sources_in_use(self._tables, unused, int(unused.sum()))
        for source in np.flatnonzero(unused).tolist():
            del self.source_ids[str(self.sources[source])]
            self.sources[source] = None

    def owner_for(self, playlist_id: str) -> int:
        """A user of its own for a playlist that has none."""
        user = self.playlist_owners.get(playlist_id)
        if user is None or self.names[user] is not None:
            user = self._add(None, playlist_label(playlist_id))
        return user

    def _add(self, name: str | None, tiebreak: int) -> int:
        self.names.append(name)
        self._tables.extend("users", len(self.names))
        about = self._tables.users[-1]
        about["tiebreak"], about["anonymous"] = tiebreak, name is None
        return len(self.names) - 1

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

    def set_playing(self, message: PlayingNow) -> bool:
        known: Any = self.playing_now.get(str(message.user))
        if known == message or (known and known.played_at > message.played_at):
            return False
        self.playing_now[str(message.user)] = message
        return True

    def forget(self, name: str) -> bool:
        """Returns whether the name was known."""
        known = any(name in it for it in (self.ids, self.follows, self.followers, self.playing_now))
        for friend in self.follows.get(name, ()):
            self.set_follow(name, friend, False)
        for follower in list(self.followers.get(name, ())):
            self.set_follow(follower, name, False)
        self.playing_now.pop(name, None)
        if (user := self.ids.pop(name, None)) is not None:
            self.names[user] = None
            owners = self.playlist_owners.items()
            self.playlist_owners = {playlist: it for playlist, it in owners if it != user}
        return known
