"""Everything that the log has taught, and how each message changes it."""

import weakref

import numpy as np

from state import reports
from state.batch import ABSENT, Batch, Plays, blank_rows, mention_of
from state.catalogue import Catalogue
from state.counting import erase_traces
from state.ingest import newest_time
from state.people import People, label_of, playlist_label
from state.settings import TableSettings
from state.tables import NONE, Tables
from topics.messages import Fact, Follow, Forget, PlayingNow, Playlist, Tagging, Track, Unfollow
from topics.stats import Applied, Stats


class State:
    def __init__(self, settings: TableSettings) -> None:
        self.settings = settings
        self.tables = Tables(settings)
        self.catalogue = Catalogue(self.tables)
        self.people = People(self.tables)
        weakref.finalize(self, self.tables.close).atexit = False

    def apply(self, batch: Batch) -> Applied:
        applied = Applied()
        for part in batch:
            if isinstance(part, Plays):
                applied += self._add_plays(part)
            else:
                changed = self._add_fact(part)
                erased = changed and isinstance(part, Forget)
                applied += Applied(facts=int(changed), forgotten=int(erased))
        self.catalogue.settle()
        if applied.facts:
            self.tables.totals["playlists"] = len(self.people.playlist_owners)
        return applied

    def stats(self) -> Stats:
        totals = self.tables.totals
        return Stats(
            plays=int(totals["plays"]),
            skips=int(totals["skips"]),
            users=int(totals["users"]),
            tracks=len(self.catalogue.track_ids),
            artists=len(self.catalogue.artist_ids),
            sessions=int(totals["sessions"]),
            playlists=len(self.people.playlist_owners),
        )

    def newest_time(self) -> int:
        """When the newest report was played."""
        return newest_time(self.tables)

    def _add_plays(self, plays: Plays) -> Applied:
        if not len(plays):
            return Applied()
        rows, totals = plays.rows.copy(), self.tables.totals
        rows["user"] = np.array(self.people.intern(plays.users))[rows["user"]]
        rows["mention"] = self.catalogue.intern(plays.mentions)[rows["mention"]]
        if plays.sources:
            ids = map(self.people.intern_source, plays.sources)
            rows["source"] = np.array([*ids, ABSENT])[rows["source"]]
        before, untimed_before = int(totals["plays"]), int(totals["untimed"])
        reports.store(self.tables, rows, list(map(label_of, plays.sessions)))
        added = min(max(0, int(totals["plays"]) - before), len(rows))
        untimed = min(max(0, int(totals["untimed"]) - untimed_before), added)
        return Applied(added, len(rows) - added, untimed)

    def _add_fact(self, fact: Fact) -> bool:
        match fact:
            case PlayingNow():
                return self.people.set_playing(fact)
            case Playlist():
                return self._put_playlist(fact)
            case Track():
                return self.catalogue.declare(fact)
            case Tagging():
                return self.catalogue.tag(fact)
            case Follow() | Unfollow():
                follows = isinstance(fact, Follow)
                return self.people.set_follow(str(fact.user), str(fact.friend), follows)
            case Forget():
                return self._forget(str(fact.user))

    def _put_playlist(self, playlist: Playlist) -> bool:
        """A playlist's entries are reports at time 0, under its label. An empty one is deleted."""
        people, name = self.people, str(playlist.id)
        label, old_owner = playlist_label(name), people.playlist_owners.get(name)
        mentions = self.catalogue.intern(list(map(mention_of, playlist.tracks))).tolist()
        if old_owner is not None:
            stored = self.tables.row("reports", old_owner)
            unchanged = stored["mention"][stored["label"] == label].tolist() == mentions
            if unchanged and people.names[old_owner] == playlist.user:
                return False
            reports.delete(self.tables, old_owner, label)
        if not mentions:
            return people.playlist_owners.pop(name, None) is not None
        user = playlist.user
        owner = people.owner_for(name) if user is None else people.intern([str(user)])[0]
        people.playlist_owners[name] = owner
        rows = blank_rows(len(mentions))
        rows["user"], rows["mention"], rows["session"] = owner, mentions, 0
        reports.store(self.tables, rows, [label], playlist=True)
        return True

    def _forget(self, name: str) -> bool:
        user = self.people.ids.get(name)
        if user is not None:
            sources = self.tables.row("reports", user)["source"]
            reports.delete(self.tables, user, NONE)
            self.people.release_sources(sources)
            erase_traces(self.tables, user)
        return self.people.forget(name)
