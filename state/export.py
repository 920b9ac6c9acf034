"""The surviving facts, as batches that give the same state again."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from state.batch import ABSENT, Batch, Plays, blank_rows
from state.people import playlist_label
from state.state import State
from state.tables import LISTED
from topics.messages import Follow, Playlist, TrackName

_FACTS_IN_BATCH = 1000
_PLAYS_IN_BATCH = 50_000


def export(state: State) -> Iterator[Batch]:
    """The catalogue and follows, and then each user as they are when their turn comes."""
    catalogue, people = state.catalogue, state.people
    facts: Batch = [*catalogue.declarations.values(), *catalogue.taggings.values()]
    for user, friends in people.follows.items():
        facts += [Follow(user=user, friend=friend) for friend in sorted(friends)]
    facts += people.playing_now.values()
    for start in range(0, len(facts), _FACTS_IN_BATCH):
        yield facts[start : start + _FACTS_IN_BATCH]
    playlist_ids = {playlist_label(name): name for name in people.playlist_owners}
    for owner in range(len(people.names)):
        timeline, reports = state.tables.row("timeline", owner), state.tables.row("reports", owner)
        listed = timeline["nature"] == LISTED
        playlists = _playlists(state, owner, reports[listed], playlist_ids)
        timeline, reports = timeline[~listed], reports[~listed]
        parts = [slice(at, at + _PLAYS_IN_BATCH) for at in range(0, len(reports), _PLAYS_IN_BATCH)]
        plays = [_plays(state, owner, timeline[part], reports[part]) for part in parts]
        if playlists:
            yield playlists
        for part in plays:
            yield [part]


def _playlists(state: State, owner: int, reports: np.ndarray, ids: dict[int, str]) -> Batch:
    tracks: dict[int, list[Any]] = {}
    for label, mention in reports[["label", "mention"]].tolist():
        fields = zip(
            TrackName.__struct_fields__, state.catalogue.mentions[mention] or (), strict=True
        )
        tracks.setdefault(label, []).append(TrackName(**dict(fields)))
    user = state.people.names[owner]
    return [Playlist(id=ids[it], user=user, tracks=tracks[it]) for it in tracks if it in ids]


def _plays(state: State, owner: int, timeline: np.ndarray, reports: np.ndarray) -> Plays:
    rows = blank_rows(len(timeline))
    rows["played_at"] = timeline["time"]
    rows["skipped"], rows["autoplay"] = timeline["skipped"], timeline["autoplay"]
    rows["ms_played"], rows["duration_ms"] = reports["ms_played"], reports["duration_ms"]

    def distinct(field: str, values: np.ndarray, absent: int = ABSENT) -> list[int]:
        present = values != absent
        found, rows[field][present] = np.unique(values[present], return_inverse=True)
        return found.tolist()

    mentions: list[Any] = state.catalogue.mentions
    sources: list[Any] = state.people.sources
    return Plays(
        rows,
        users=[str(state.people.names[owner])],
        mentions=[mentions[it] for it in distinct("mention", reports["mention"])],
        sessions=[f"#{label:016x}" for label in distinct("session", reports["label"], absent=0)],
        sources=[sources[it] for it in distinct("source", reports["source"])],
    )
