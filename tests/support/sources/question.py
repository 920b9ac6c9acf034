"""A request to the hybrid, and what its sources need to know of the log, from `Plain` alone."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.support.plain import GAP, is_skip

SEEDS = 50
END_OF_LAST_SESSION = 10
STARTS, REPORTS_FOR_STARTS = 15, 60


class Seed(NamedTuple):
    track: str
    artist: str | None
    known: bool
    trust: float = 1


class Start(NamedTuple):
    track: str
    artist: str | None
    place: int | None
    skipped: bool


class Report(NamedTuple):
    track: str
    artist: str | None
    time: int
    trust: float
    kind: str
    shuffled: bool
    # No silence, or other playlist, lies between the report before and this one.
    follows: bool

    @property
    def is_start(self):
        return self.kind in ("listen", "skip")


def trust(play):
    return 0.25 if play.get("autoplay") else 1


class Community:
    """What is the same for every request. A playlist with no owner is a listener of its own."""

    def __init__(self, plain):
        self.plain = plain
        playlists = [it for it in plain.playlists.values() if it.plays]
        users = {*plain.plays, *(it.owner for it in playlists)} - {None}
        self.size = len(users) + len(playlists)
        # A track's listeners, of whom one who only ever had it autoplayed is a quarter.
        self.reach = Counter()
        for plays in [*map(plain.heard, users), *(it.plays for it in playlists if not it.owner)]:
            self.reach.update({it["track_id"]: trust(it) for it in sorted(plays, key=trust)})
        self.sessions_with, self.listeners_of = defaultdict(list), defaultdict(set)
        for session in plain.sessions:
            for track in set(session.tracks):
                self.sessions_with[track].append(session)
                self.listeners_of[plain.artist[track]].add(session.owner or session)
        self.tracks_by = defaultdict(list)
        for track, artist in plain.artist.items():
            self.tracks_by[artist] += [track] if artist else []
        told = [it for session in plain.sessions for it in session.plays]
        told += [it for reports in plain.reports.values() for it in reports.values()]
        self.album_of = {
            it["track_id"]: (it["artist"], it["album"])
            for it in told
            if it.get("artist") and it.get("album")
        }


def timeline_of(plain, user):
    """All of a user's reports in order, and what each is: a listen, bulk, a skip or a duplicate."""
    lists = [it for it in plain.playlists.values() if user and it.owner == user]
    plays = {(it["track_id"], it["played_at"]): it for it in plain.plays.get(user, ())}
    timeline = [(entry, "listen") for playlist in lists for entry in playlist.plays]
    for key, report in sorted(plain.reports.get(user, {}).items(), key=lambda it: it[0][1]):
        if play := plays.get(key):
            timeline.append(
                (play, "skip" if is_skip(play) else "bulk" if play["bulk"] else "listen")
            )
        else:
            timeline.append((report, "duplicate"))
    return timeline


def reports_of(plain, timeline):
    lists = {id(entry): it for it in plain.playlists.values() for entry in it.plays}
    for (play, kind), (before, _) in zip(timeline, timeline[:1] + timeline, strict=False):
        track, time = play["track_id"], play["played_at"]
        follows = lists.get(id(play)) is lists.get(id(before)) and time - before["played_at"] <= GAP
        trusted = trust(play) * (0.75 if kind == "skip" else 1)
        yield Report(
            track, plain.artist[track], time, trusted, kind, bool(play.get("shuffle")), follows
        )


class Question:
    def __init__(self, community, at, user=None, recent=(), mode="next", n=20):
        self.community, self.plain = community, community.plain
        self.at, self.user, self.discover, self.n = at, user, mode == "discover", n
        self.timeline = timeline_of(self.plain, user)
        self.session, self.over = None, False
        whole, skipped = self._from_recent(recent) if recent else self._from_log()
        self.seeds = whole[-SEEDS:]
        # Whether the seeds are among the listener's plays.
        self.stored = not recent and self.session is not None
        # The listener's reports from before an open session.
        self.earlier = [
            (report, kind)
            for report, kind in self.timeline
            if self.over or not self.session or report["played_at"] < self.session.start
        ]
        self.reports = list(reports_of(self.plain, self.timeline))
        # Visits are sought in the stored session too, unless `recent` stands in for it.
        self.visited = self.reports[: len(self.earlier) if recent else None]
        self._places = defaultdict(list)
        for place, report in enumerate(self.visited):
            self._places[report.track] += [place] * report.is_start
        self.starts = list(self._starts(recent))[:STARTS]
        is_stored = self.starts and not recent
        self.pause = (
            min(3600, max(0, at - self.reports[self.starts[0].place].time)) if is_stored else 0
        )
        self.ruled_out = {it.track for it in (whole if self.discover else whole[-1:])} | skipped
        if self.discover:
            self.ruled_out |= {report["track_id"] for report, _ in self.timeline}

    def _starts(self, recent):
        for it in recent[::-1]:
            seed = self._seed(it["track_id"], it.get("artist") or "")
            yield Start(seed.track, seed.artist, None, bool(it.get("skipped")))
        has_any = False
        for place, it in [] if recent else list(enumerate(self.reports))[::-1][:REPORTS_FOR_STARTS]:
            if it.kind != "duplicate":
                has_any = True
                yield Start(it.track, it.artist, place, it.kind == "skip")
            if has_any and not it.follows:
                return

    def visits(self, track, before=None):
        """The places of a track's starts, the latest first."""
        return [it for it in self._places[track][::-1] if before is None or it < before]

    def _seed(self, track, named_artist=""):
        artists = self.plain.artist
        if track in artists:
            return Seed(track, artists[track], True)
        named = named_artist.lower()
        return Seed(track, named if named in artists.values() else None, False)

    def _last_heard(self):
        """Its place, its session if it has one, and whether that session is open."""
        places = [at for at, (_, kind) in enumerate(self.timeline) if kind in ("listen", "bulk")]
        if not places:
            return -1, None, False
        play = self.timeline[places[-1]][0]
        own = [it for it in self.plain.sessions if it.owner == self.user]
        session = next((it for it in own if any(play is other for other in it.plays)), None)
        return places[-1], session, bool(session) and self.at - play["played_at"] <= GAP

    def _from_recent(self, recent):
        _, session, is_open = self._last_heard()
        self.session = session if is_open else None
        heard = [it for it in recent if not it.get("skipped")]
        seeds = [self._seed(it["track_id"], it.get("artist") or "") for it in heard]
        return seeds, {it["track_id"] for it in recent if it.get("skipped")}

    def _from_log(self):
        last, self.session, is_open = self._last_heard()
        self.over = not is_open
        if self.session:
            plays = self.session.plays[0 if is_open else -END_OF_LAST_SESSION :]
        else:
            end = self.timeline[: last + 1][-END_OF_LAST_SESSION:]
            plays = [play for play, kind in end if kind == "bulk"]
        just_skipped = {
            play["track_id"]
            for play, kind in self.timeline[last + 1 :]
            if kind == "skip" and self.at - play["played_at"] <= GAP
        }
        return [self._seed(it["track_id"])._replace(trust=trust(it)) for it in plays], just_skipped
