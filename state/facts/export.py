"""The surviving facts, as batches that give the same state again."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from state.facts import reports
from state.facts.batch import ABSENT, Batch, Mention, Plays, blank_rows
from state.facts.people import playlist_label
from topics import limits
from topics.messages import Follow, Playlist, TrackName

if TYPE_CHECKING:
    from state.state import State

_FACTS_IN_BATCH = 50
_PLAYS_IN_BATCH = 500


def export(state: "State") -> Iterator[Batch]:
    """The catalogue and follows, and then each user's facts as they are when their turn comes."""
    return (batch for batch, _ in stamped_facts(state, with_resends=False))


def stamped_facts(state: "State", with_resends: bool) -> Iterator[tuple[Batch, np.ndarray]]:
    """Plays and playlists have their own stamps, which give their order. Other facts have 0."""
    catalogue, people = state.catalogue, state.people
    facts: Batch = [
        *catalogue.declarations.tracks.values(),
        *catalogue.declarations.taggings.values(),
    ]
    for start in range(0, len(facts), _FACTS_IN_BATCH):
        yield _unstamped(facts[start : start + _FACTS_IN_BATCH])
    for user in list(people.follows):
        friends = sorted(people.follows.get(user, ()))
        yield _unstamped([Follow(user=user, friend=friend) for friend in friends])
    for user in list(people.playing_now):
        yield _unstamped([people.playing_now[user]] if user in people.playing_now else [])
    for playlist_id in sorted(people.playlists, key=lambda it: people.playlists[it][1]):
        if playlist_id in people.playlists:
            yield [playlist(state, playlist_id)], np.array(people.playlists[playlist_id][1:])
    for owner in list(people.ids.values()):
        for some, stamps in plays(state, owner, with_resends):
            yield [some], stamps


def _unstamped(batch: Batch) -> tuple[Batch, np.ndarray]:
    return batch, np.zeros(len(batch), np.int64)


def playlist(state: "State", playlist_id: str) -> Playlist:
    owner, stamp = state.people.playlists[playlist_id]
    places = reports.places_of_playlist(state.tables, owner, playlist_label(playlist_id), stamp)
    entries = reports.read(state.tables, owner, *places)
    mentions = state.catalogue.spellings.spelled(entries["mention"])
    tracks: list[Any] = [
        TrackName(track_id=track_id, artist=artist, title=title, album=album, uri=uri)
        for track_id, artist, title, album, uri in mentions
    ]
    sent = int(entries["listener_sent_us"][0])
    return Playlist(
        id=playlist_id,
        user=state.people.names[owner],
        tracks=tracks,
        listener_sent_us=None if sent == ABSENT else sent,
    )


def plays(
    state: "State", user: int, with_resends: bool, low: int = 0, high: int = limits.LATEST_TIME
) -> Iterator[tuple[Plays, np.ndarray]]:
    """A user's plays from one time to another, with their stamps, some whole seconds at a time."""
    resends = state.tables.resends[user] if with_resends else None
    while low <= high:
        places = reports.places_of_plays(state.tables, user, low, high, _PLAYS_IN_BATCH)
        if not len(some := np.asarray(reports.read(state.tables, user, *places))):
            return
        until = int(some["time"][-1]) + 1
        if resends is not None and len(resends):
            first, stop = resends["time"].searchsorted([low, until])
            some = np.concatenate([some, resends[first:stop]])
            some = some[np.lexsort((some["stamp"], some["time"]))]
        names = state.people.names, state.catalogue.spellings.spelled, state.people.sources
        yield named_plays(some, np.full(len(some), user), *names), some["stamp"].copy()
        low = until


def named_plays(
    arrived: np.ndarray,
    owners: np.ndarray,
    users: list,
    spelled: Callable[[np.ndarray], list[Mention]],
    sources: list,
) -> Plays:
    """Stored plays, with names in place of ids."""
    rows = blank_rows(len(arrived))
    rows["played_at"] = arrived["time"]
    for field in ("skipped", "autoplay", "ms_played", "duration_ms", "listener_sent_us"):
        rows[field] = arrived[field]

    def distinct(field: str, values: np.ndarray, absent: int = ABSENT) -> list[int]:
        present = values != absent
        if not present.any():
            return []
        found, rows[field][present] = np.unique(values[present], return_inverse=True)
        return found.tolist()

    return Plays(
        rows,
        users=[users[it] for it in distinct("user", owners)],
        mentions=spelled(np.array(distinct("mention", arrived["mention"]), np.int64)),
        sessions=[f"#{label:016x}" for label in distinct("session", arrived["label"], absent=0)],
        sources=[sources[it] for it in distinct("source", arrived["source"])],
    )
