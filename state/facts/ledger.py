"""Which facts hold, in whatever order the log's partitions are read.

The later stamp wins, and erasures and takedowns win ties. What is kept of a fact that was undone is
a hash, never a name. The dicts' values never change in place, since a snapshot shares them.
"""

from bisect import bisect
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from state.facts.batch import ABSENT, Batch, Plays, size_of
from state.facts.names import stable_hash
from state.facts.stamps import (
    TIME_SHIFT,
    Arrival,
    end_of_millisecond,
    partition_of,
    stamp_all,
    ties,
)
from topics import limits
from topics.messages import Forget, PlayingNow, Playlist

# The last word of each partition that spoke in the newest millisecond, with its stamp.
type Rivals[Value] = tuple[tuple[int, Value], ...]
_MOST_PLAYING = 8
_LAST_STAMP = 2**63 - 1
_stamp_of = itemgetter(0)


class Tombstone(NamedTuple):
    stamp: int
    # When it was appended, in Unix milliseconds. Tokens made until then have ended.
    time: int


class Version(NamedTuple):
    """Of a playlist."""

    stamp: int
    # A hash, or 0 for a deletion and for whatever is no longer needed.
    content: int = 0
    listener_sent_us: int = ABSENT


_NO_TOMBSTONE = Tombstone(-1, 0)


def key_of(*values: object) -> int:
    return stable_hash(msgspec.json.encode(values).decode())


def _covers(tombstones: Any, stamps: Any) -> Any:
    return (stamps < tombstones) | ties(stamps, tombstones)


def with_word[Value](rivals: Rivals[Value], stamp: int, value: Value) -> Rivals[Value]:
    if rivals and stamp >> TIME_SHIFT < rivals[0][0] >> TIME_SHIFT:
        return rivals
    return (*(it for it in rivals if ties(it[0], stamp)), (stamp, value))


def _inserted(entries: tuple[Any, ...], entry: Any) -> tuple[Any, ...]:
    place = bisect(entries, entry[0], key=_stamp_of)
    return (*entries[:place], entry, *entries[place:])


class Ledger:
    def __init__(self) -> None:
        # By partition, the newest stamp.
        self.clocks: dict[int, int] = {}
        self.tombstones: dict[int, Tombstone] = {}
        self.follows: dict[int, Rivals[bool]] = {}
        # The versions since the content last changed, after the stamp of the one before.
        self.playlists: dict[int, tuple[Version, ...]] = {}
        # By playlist and partition: the first part's stamp, and the parts so far as one.
        self.parts: dict[tuple[str, int], tuple[int, Playlist]] = {}
        # By user: the latest, and then those that would be if a `forget` came between.
        self.playing: dict[str, tuple[tuple[int, PlayingNow], ...]] = {}
        # By user, how many entries here their messages have cost. It counts against their quota.
        self.entries: dict[int, int] = {}

    def stamp(self, batch: Batch, arrival: Arrival) -> np.ndarray:
        """A stamp for each message."""
        # A playlist is found by its stamp. Among partitions, a turn too many would be a later time.
        distinct = (Forget, Playlist) if arrival.in_order else Forget
        turns = b"".join(bytes([isinstance(part, distinct)]) * size_of(part) for part in batch)
        own_turn = np.frombuffer(turns, bool)
        last = self.clocks.get(arrival.partition, 0)
        stamps = stamp_all(np.fromiter(arrival.times, np.int64), arrival.partition, last, own_turn)
        if len(stamps):
            self.clocks[arrival.partition] = stamps.item(-1)
        return stamps

    def tombstone_of(self, user: str) -> Tombstone | None:
        return self.tombstones.get(key_of("forgotten", user)) if self.tombstones else None

    def erases(self, user: str, stamps: Any) -> Any:
        """Whether a `forget` covers a user's fact of this stamp, or each of an array."""
        return _covers((self.tombstone_of(user) or _NO_TOMBSTONE).stamp, stamps)

    def may_erase(self, stamps: np.ndarray) -> bool:
        """False for nearly all batches, which spares looking up their users."""
        return bool(self.tombstones) and stamps.min(initial=_LAST_STAMP) <= self._last_erased

    @cached_property
    def _last_erased(self) -> int:
        return end_of_millisecond(max((it.stamp for it in self.tombstones.values()), default=0))

    def erased(self, plays: Plays, stamps: np.ndarray) -> np.ndarray:
        """For each play, whether a `forget` covers it."""
        by_user = {it: (self.tombstone_of(it) or _NO_TOMBSTONE).stamp for it in set(plays.users)}
        return _covers(np.array([by_user[it] for it in plays.users])[plays.rows["user"]], stamps)

    def bury(self, user: str, stamp: int, time: int) -> None:
        old = self.tombstone_of(user) or Tombstone(stamp, 0)
        latest = end_of_millisecond(stamp) if ties(old.stamp, stamp) else max(old.stamp, stamp)
        time = time if time > 0 else stamp >> TIME_SHIFT
        self.tombstones[key_of("forgotten", user)] = Tombstone(latest, max(old.time, time))
        self._last_erased = max(self._last_erased, end_of_millisecond(latest))
        self.entries.pop(key_of("entries", user), None)

    def entries_of(self, user: str) -> int:
        return self.entries.get(key_of("entries", user), 0)

    def charge(self, user: str) -> None:
        self.entries[key_of("entries", user)] = self.entries_of(user) + 1

    def note_follow(self, user: str, friend: str, follows: bool, stamp: int) -> None:
        key = key_of(user, friend)
        self.follows[key] = with_word(self.follows.get(key, ()), stamp, follows)

    def is_following(self, user: str, friend: str, in_order: bool) -> bool:
        rivals = self.follows[key := key_of(user, friend)]
        alive = (not (self.erases(user, at) or self.erases(friend, at)) for at, _ in rivals)
        following = all(follows for _, follows in rivals) and any(alive)
        if in_order and not following:
            del self.follows[key]
        return following

    def note_playing(self, message: PlayingNow, stamp: int) -> None:
        kept: list[tuple[int, Any]] = []
        for entry in reversed(_inserted(self.playing.get(str(message.user), ()), (stamp, message))):
            if not kept or entry[1].played_at > kept[0][1].played_at:
                kept.insert(0, entry)
        del kept[1:-_MOST_PLAYING]
        self.playing[str(message.user)] = tuple(kept)

    def now_playing(self, user: str, in_order: bool, since: int) -> PlayingNow | None:
        known: Any = self.playing.pop(user, ())
        alive = tuple(
            it for it in known if it[1].played_at >= since and not self.erases(user, it[0])
        )
        if not alive:
            return None
        self.playing[user] = alive[:1] if in_order else alive
        return alive[0][1]

    def assemble(self, part: Playlist, stamp: int, partition: int) -> tuple[int, Playlist]:
        """The parts so far, and the first one's stamp. A whole one has no `playlist_part`."""
        key, place = (str(part.id), partition), part.playlist_part
        assert place is not None
        if place.index:
            first, start = self.parts.get(key, (0, part))
            if start.playlist_part != replace(place, index=place.index - 1):
                return stamp, part  # a repeat, or the rest of what a `forget` has erased
            tracks = (start.tracks + part.tracks)[: limits.PLAYLIST_TRACKS]
            stamp, part = first, replace(start, tracks=tracks, playlist_part=place)
        self.parts[key] = stamp, part
        if place.index + 1 < place.count:
            return stamp, part
        return self.parts.pop(key)[0], replace(part, playlist_part=None)

    def erased_parts(self, user: str) -> list[tuple[int, Playlist]]:
        return [it for it in self.parts.values() if it[1].user == user and self.erases(user, it[0])]

    def drop_parts(self, playlist_id: str, stamp: int) -> None:
        key = playlist_id, partition_of(stamp)
        if self.parts.get(key, (None,))[0] == stamp:
            del self.parts[key]

    def note_playlist(self, playlist: Playlist, stamp: int) -> tuple[Version | None, bool]:
        """Returns the current version until now, and whether this one is the newest."""
        sent, version = playlist.listener_sent_us, Version(stamp)
        if playlist.tracks:
            content = key_of(playlist.user, sent is None, playlist.tracks)
            version = Version(stamp, content, ABSENT if sent is None else sent)
        before = self.playlists.get(key := key_of(playlist.id), ())
        self.playlists[key] = _inserted(before, version)
        return next((it for it in before if it.content), None), self.playlists[key][-1] is version

    def erase_versions(self, playlist_id: str, owner: str) -> None:
        versions = self.playlists[key := key_of(playlist_id)]
        self.playlists[key] = tuple(
            Version(it.stamp) if self.erases(owner, it.stamp) else it for it in versions
        )

    def current_version(self, playlist_id: str, in_order: bool) -> Version | None:
        """The first version with the newest content: sending a playlist again does not move it."""
        versions = self.playlists.pop(key := key_of(playlist_id))
        first = len(versions) - 1
        while first and versions[first - 1].content == versions[-1].content != 0:
            first -= 1
        if not in_order:
            before = [Version(versions[first - 1].stamp)] if first else []
            self.playlists[key] = (*before, *versions[first:])
        elif versions[first].content:
            self.playlists[key] = (versions[first],)
        return versions[first] if versions[first].content else None
