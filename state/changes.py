"""How each kind of message changes the state."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
from msgspec.structs import replace

from state.facts import export, reports
from state.facts.batch import ABSENT, Batch, Plays, blank_rows, mention_of, size_of
from state.facts.ingest import KEEPING_RESENDS, UNCOUNTED
from state.facts.names import list_number
from state.facts.people import label_of, playlist_label
from state.facts.stamps import Arrival
from state.past import horizon, merging
from state.steps import Job, Steps
from state.tables import NONE
from topics.messages import (
    Ban,
    Fact,
    Follow,
    Forget,
    Horizon,
    Love,
    PlayingNow,
    Playlist,
    Tagging,
    Track,
    TrackName,
    Unfollow,
    Unmark,
)
from topics.stats import Applied

if TYPE_CHECKING:
    from state.state import State

# A longer name counts against a quota once more for each of this many characters.
_NAME_CHARACTERS = 256


class Changes:
    """Applies what arrived together, in steps that are each about the work of `step` plays."""

    def __init__(self, state: State, arrival: Arrival, step: int, is_new: bool = True) -> None:
        """Plays that are not `is_new` have had their say on the horizon."""
        self.state, self.tables, self.ledger = state, state.tables, state.ledger
        self.catalogue, self.people = state.catalogue, state.people
        self._arrival, self._step, self._is_new = arrival, step, is_new

    def apply(self, batch: Batch, stamps: np.ndarray) -> Job[Applied]:
        applied, place, facts, forgotten = Applied(), 0, 0, 0
        for part in batch:
            if isinstance(part, Plays):
                applied += yield from self._add_plays(
                    part, stamps[place : place + len(part)], self._is_new
                )
            else:
                changed = yield from self._add_fact(part, int(stamps[place]), place)
                facts, forgotten = facts + changed, forgotten + (changed and type(part) is Forget)
                yield
            place += size_of(part)
        if facts:
            applied = replace(applied, facts=facts, forgotten=forgotten)
            self.tables.totals["playlists"] = len(self.people.playlists)
        if self._is_new:
            yield from self._advance(0)
        yield from self.state.settling(self._step)
        return applied

    def _advance(self, at_least: int) -> Job[bool]:
        """Move the horizon. The plays that it passes are left for `State.ageing`."""
        before = self.state.horizon
        horizon.advance(self.tables, at_least)
        if self.state.horizon == before:
            return False
        for user, playing in list(self.people.playing_now.items()):
            if cast(int, playing.played_at) < self.state.horizon:
                self._settle_playing(user)
            yield
        return True

    def _add_plays(self, plays: Plays, stamps: np.ndarray, is_new: bool) -> Job[Applied]:
        count, applied = len(plays), Applied()
        if self.ledger.may_erase(stamps):
            erased = self.ledger.erased(plays, stamps)
            horizon.count_plays(self.tables, plays.rows["played_at"][erased], is_new)
            plays, stamps = plays.take(~erased), stamps[~erased]
        if (since := self.state.horizon) and (late := plays.rows["played_at"] < since).any():
            in_order = self._arrival.in_order
            applied = yield from merging.add_late(
                self.state, plays.take(late), stamps[late], in_order, self._step
            )
            plays, stamps = plays.take(~late), stamps[~late]
        if len(plays):
            applied += yield from self._add_to_window(plays, stamps, is_new)
        return Applied(applied.plays, count - applied.plays, applied.untimed)

    def _add_to_window(self, plays: Plays, stamps: np.ndarray, is_new: bool) -> Job[Applied]:
        totals = self.tables.totals
        rows = plays.rows.copy()
        rows["user"] = np.fromiter(self.people.intern(plays.users), np.int32)[rows["user"]]
        before, untimed_before = int(totals["plays"]), int(totals["untimed"])
        yield from self._intern(rows, plays)
        labels = [*map(label_of, plays.sessions), *map(list_number, reversed(plays.list_ids))]
        how = KEEPING_RESENDS * (not self._arrival.in_order) | UNCOUNTED * (not is_new)
        reports.store(self.tables, rows, labels, stamps, how)
        added = min(max(0, int(totals["plays"]) - before), len(rows))
        untimed = min(max(0, int(totals["untimed"]) - untimed_before), added)
        return Applied(plays=added, untimed=untimed)

    def _intern(self, rows: np.ndarray, plays: Plays) -> Steps:
        """Give rows the ids of their mentions and sources."""
        people, spellings = self.people, self.catalogue.spellings
        known_mentions, known_sources = len(spellings.unreviewed), len(people.new_sources)
        from_listener = np.count_nonzero(rows["listener_sent_us"] != ABSENT)
        ids = yield from self.catalogue.intern(plays.mentions, bool(from_listener), self._step)
        rows["mention"] = ids[rows["mention"]]
        if plays.sources:
            sources = list(map(people.intern_source, plays.sources))
            rows["source"] = np.array([*sources, ABSENT])[rows["source"]]
        if from_listener:
            sent = rows[rows["listener_sent_us"] != ABSENT]
            mentions, sources = (
                spellings.unreviewed[known_mentions:],
                people.new_sources[known_sources:],
            )
            yield from self._charge(sent, "mention", mentions, spellings.spelled)
            yield from self._charge(
                sent, "source", sources, partial(map, people.sources.__getitem__)
            )

    def _charge(self, rows: np.ndarray, field: str, ids: list[int], names_of: Callable) -> Steps:
        """Count each of these new names against the listener who brought it."""
        if not ids:
            return
        rows = rows[np.isin(rows[field], ids)]
        new, first = np.unique(rows[field], return_index=True)
        for start in range(0, len(new), self._step):
            some = slice(start, start + self._step)
            costs = [1 + len(str(it)) // _NAME_CHARACTERS for it in names_of(new[some])]
            np.add.at(self.tables.users["names_added"], rows["user"][first[some]], costs)
            yield

    def _add_fact(self, fact: Fact, stamp: int, place: int) -> Job[bool]:
        ledger, catalogue, in_order = self.ledger, self.catalogue, self._arrival.in_order
        if (
            not in_order
            and isinstance(fact, Playlist | Unfollow | Unmark)
            and fact.user is not None
        ):
            ledger.charge(str(fact.user))
        if isinstance(fact, TrackName):
            catalogue.former_ids.learn([mention_of(fact)] if isinstance(fact, Track) else ())
            if successor := catalogue.former_ids.successors.get(str(fact.track_id)):
                fact = replace(fact, track_id=successor)
        match fact:
            case PlayingNow():
                ledger.note_playing(fact, stamp)
                return self._settle_playing(str(fact.user))
            case Playlist():
                return (yield from self._add_playlist(fact, stamp))
            case Track():
                return catalogue.declarations.put_track(fact, stamp)
            case Tagging():
                return catalogue.tag(fact, stamp)
            case Follow() | Unfollow():
                user, friend = str(fact.user), str(fact.friend)
                ledger.note_follow(user, friend, isinstance(fact, Follow), stamp)
                return self._settle_follow(user, friend)
            case Love() | Ban() | Unmark():
                return self.state.verdicts.note(fact, stamp, ledger, in_order)
            case Horizon():
                is_as_small = self.state.settings.window_plays <= fact.window_plays
                return is_as_small and (yield from self._advance(cast(int, fact.at)))
            case Forget():
                times = self._arrival.times
                ledger.bury(str(fact.user), stamp, times[min(place, len(times) - 1)])
                return (yield from self._forget(str(fact.user)))

    def _settle_playing(self, user: str) -> bool:
        playing = self.ledger.now_playing(user, self._arrival.in_order, self.state.horizon)
        return self.people.set_playing(user, playing)

    def _settle_follow(self, user: str, friend: str) -> bool:
        follows = self.ledger.is_following(user, friend, self._arrival.in_order)
        return self.people.set_follow(user, friend, follows)

    def _add_playlist(self, playlist: Playlist, stamp: int) -> Job[bool]:
        ledger, playlist_id = self.ledger, str(playlist.id)
        if playlist.playlist_part is not None:
            stamp, playlist = ledger.assemble(playlist, stamp, self._arrival.partition)
        # It still replaces an earlier playlist of another owner, and is then gone.
        if playlist.user is not None and ledger.erases(str(playlist.user), stamp):
            ledger.drop_parts(playlist_id, stamp)
            playlist = Playlist(id=playlist_id, tracks=[])
        if playlist.playlist_part is not None:
            return False
        before, is_newest = ledger.note_playlist(playlist, stamp)
        version = ledger.current_version(playlist_id, self._arrival.in_order)
        if version == before:
            return False
        if version is not None and not is_newest:
            playlist = export.playlist(self.state, playlist_id)
        yield
        owner = yield from self._drop_playlist(playlist_id)
        if version is not None:
            yield from self._store_playlist(
                playlist, version.stamp, version.listener_sent_us, owner
            )
        return True

    def _drop_playlist(self, playlist_id: str) -> Job[int]:
        """Returns its owner, or NONE."""
        owner, stamp = self.people.playlists.get(playlist_id, (NONE, 0))
        if owner != NONE:
            places = reports.places_of_playlist(
                self.tables, owner, playlist_label(playlist_id), stamp
            )
            yield from reports.delete(self.tables, owner, *places, self._step)
            self.people.remove_playlist(playlist_id)
        return owner

    def _store_playlist(self, playlist: Playlist, stamp: int, sent: int, before: int) -> Steps:
        """A playlist's entries are reports at time 0, under its label."""
        playlist_id, user = str(playlist.id), None if playlist.user is None else str(playlist.user)
        owner = self.people.add_playlist(playlist_id, user, stamp, before)
        labels = [playlist_label(playlist_id)]
        for start in range(0, len(playlist.tracks), self._step):
            mentions = list(map(mention_of, playlist.tracks[start : start + self._step]))
            rows = blank_rows(len(mentions))
            rows["user"], rows["session"], rows["listener_sent_us"] = owner, 0, sent
            rows["mention"] = np.arange(len(rows))
            yield from self._intern(rows, Plays(rows, [], mentions))
            reports.store(self.tables, rows, labels, np.full(len(rows), stamp))
            yield

    def _forget(self, name: str) -> Job[bool]:
        """Erase all that a user has, and then store again what was appended after the `forget`."""
        people, ledger = self.people, self.ledger
        follows = [self._settle_follow(*pair) for pair in people.follows_with(name)]
        changed = any([*follows, self._settle_playing(name)])
        changed |= yield from self.state.verdicts.forgetting(name, ledger, self._step)
        for stamp, part in ledger.erased_parts(name):
            yield from self._add_playlist(replace(part, playlist_part=None), stamp)
        changed |= yield from merging.forget(self.state, name, self._arrival.in_order)
        if (user := people.ids.get(name)) is None:
            return changed
        playlists, plays = [], []
        for playlist_id in people.playlists_of(user):
            ledger.erase_versions(playlist_id, name)
            if version := ledger.current_version(playlist_id, self._arrival.in_order):
                playlists.append((export.playlist(self.state, playlist_id), version))
            yield
        for some, stamps in (
            () if self._arrival.in_order else export.plays_in_window(self.state, name, True)
        ):
            if (later := ~ledger.erases(name, stamps)).any():
                plays.append((some.take(later), stamps[later]))
            yield
        yield from reports.erase(self.tables, user, self._step)
        people.release(np.array([user]))
        self.state.cache.drop(name)
        for playlist, version in playlists:
            yield from self._store_playlist(playlist, version.stamp, version.listener_sent_us, NONE)
        for some, stamps in plays:
            yield from self._add_plays(some, stamps, False)
            yield
        return True
