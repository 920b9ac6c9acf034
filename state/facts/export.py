"""The surviving facts, as batches that give the same state again."""

from collections.abc import Iterator
from itertools import chain, filterfalse, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from state.facts import reports
from state.facts.batch import ABSENT, Batch, Plays
from state.facts.people import playlist_label
from state.past.chapter import plays_of
from state.past.keys import keys_of, listener_key, shards_at
from state.past.shelf import CHAPTER
from topics import limits
from topics.errors import SegueError
from topics.messages import Follow, Horizon, Playlist, TrackName

if TYPE_CHECKING:
    from state.state import State

_FACTS_IN_BATCH = 50
_PLAYS_IN_BATCH = 500
_CHAPTERS_IN_BATCH = 8


def export(state: State) -> Iterator[Batch]:
    """What every worker holds, and then each user's plays as they are when their turn comes."""
    if state.past.held is not None:
        raise SegueError(
            "this folder is a sharded worker's, and has only some listeners' histories."
            " Export through a running worker, which reads the others from Kafka"
        )
    return chain(shared_facts(state), shard(state, 0))


def shared_facts(state: State) -> Iterator[Batch]:
    if state.horizon:
        yield [Horizon(at=state.horizon, window_plays=state.settings.window_plays)]
    yield from (batch for batch, _ in stamped_facts(state))
    for verdicts in state.verdicts.by_listener():
        for start in range(0, len(verdicts), _FACTS_IN_BATCH):
            yield [*verdicts[start : start + _FACTS_IN_BATCH]]


def shard(state: State, number: int) -> Iterator[Batch]:
    """The plays of a shard's listeners. A state that is not sharded is one shard."""
    past, names = state.past, state.people.names
    users = np.flatnonzero(shards_at(state.tables.users["place"], past.shards) == number)
    in_window = dict.fromkeys(filter(None, map(names.__getitem__, users.tolist())))
    with_past = past.names(*keys_of(number, past.shards))
    for name in chain(in_window, filterfalse(in_window.__contains__, with_past)):
        for some in plays(state, name):
            yield [some]


def stamped_facts(state: State) -> Iterator[tuple[Batch, np.ndarray]]:
    """All but the plays and verdicts. Playlists have stamps, for their order. Others have 0."""
    catalogue, people = state.catalogue, state.people
    messages = catalogue.declarations.messages()
    while facts := list(islice(messages, _FACTS_IN_BATCH)):
        yield _unstamped(facts)
    for user in list(people.follows):
        friends = sorted(people.follows.get(user, ()))
        yield _unstamped([Follow(user=user, friend=friend) for friend in friends])
    for user in list(people.playing_now):
        yield _unstamped([people.playing_now[user]] if user in people.playing_now else [])
    for playlist_id in sorted(people.playlists, key=lambda it: people.playlists[it][1]):
        if playlist_id in people.playlists:
            yield [playlist(state, playlist_id)], np.array(people.playlists[playlist_id][1:])


def _unstamped(batch: Batch) -> tuple[Batch, np.ndarray]:
    return batch, np.zeros(len(batch), np.int64)


def playlist(state: State, playlist_id: str) -> Playlist:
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


def plays(state: State, name: str, low: int = 0) -> Iterator[Plays]:
    """A user's plays from a time on. Between the pieces, some may move to their past."""
    key = listener_key(name)
    while True:
        stored = islice(
            state.past.shelf.of(CHAPTER, key, low), _CHAPTERS_IN_BATCH if state.horizon else 0
        )
        if chapters := [it for _, it in stored]:
            some = plays_of(chapters, with_resends=False)[0]
            some = some.take(some.rows["played_at"] >= low)
        elif found := next(plays_in_window(state, name, False, low), None):
            some = found[0]
        else:
            return
        yield some
        low = int(some.rows["played_at"][-1]) + 1


def plays_in_window(
    state: State, name: str, with_resends: bool, low: int = 0, high: int = limits.LATEST_TIME
) -> Iterator[tuple[Plays, np.ndarray]]:
    """A user's plays from one time to another, with their stamps, some whole seconds at a time."""
    while low <= high and (user := state.people.ids.get(name)) is not None:
        places = reports.places_of_plays(state.tables, user, low, high, _PLAYS_IN_BATCH)
        if not len(some := np.asarray(reports.read(state.tables, user, *places))):
            return
        until = int(some["time"][-1]) + 1
        if with_resends and state.tables.resends.size(user):
            some = np.concatenate([some, reports.resends(state.tables, user, low, until)])
            some = some[np.lexsort((some["stamp"], some["time"]))]
        names = state.people.names, state.catalogue.spellings.spelled, state.people.sources
        yield reports.named_plays(some, np.full(len(some), user), *names), some["stamp"].copy()
        low = until
