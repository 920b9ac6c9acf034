"""What a log means, stated slowly from the messages alone, with none of the engine's code."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations

GAP = 1800


@dataclass(eq=False)
class Session:
    owner: str | None
    start: int
    plays: list[dict]

    @property
    def tracks(self):
        return [play["track_id"] for play in self.plays]


def is_skip(play):
    heard, length = play.get("ms_played"), play.get("duration_ms")
    short = heard is not None and heard < 30_000 and not (length and heard + 1000 >= length)
    late = heard is not None and (heard >= 240_000 or (length and heard >= 0.8 * length))
    return bool(play.get("skipped") and not late) or short


def may_be_one_listen(earlier, later):
    """Within half an hour if just one has `ms_played`, and otherwise within the track's length."""
    timed = ["ms_played" in it for it in (earlier, later)]
    are_named = "source" in earlier and "source" in later
    length = max(it.get("duration_ms", 0) for it in (earlier, later))
    longest = 1800 if any(timed) else length and 120 * ((length + 30_000) // 120_000 + 1)
    is_within = later["played_at"] - earlier["played_at"] <= longest
    return is_within and not (all if are_named else any)(timed) and not is_skip(later)


def is_bulk(play, reports):
    """Five listens in one second or, in the seconds of 1970, each a second from the next."""
    if is_skip(play) or "session" in play:
        return False
    together = Counter(it["played_at"] for it in reports if not is_skip(it))
    first = last = play["played_at"]
    while last < 1000 and together[first - 1]:
        first -= 1
    while last < 1000 and together[last + 1]:
        last += 1
    return sum(together[second] for second in range(first, last + 1)) >= 5


def without_duplicates(reports):
    """One source repeats itself within 5 s. Another's report takes the nearest play within 90 s.

    Or else it takes the last play before those, if that may have been going on.
    """
    plays, sent, taken = [], [], set()
    for report in reports:

        def like(others, seconds, report=report):
            return [
                (it.get("source") == report.get("source"), it["played_at"])
                for it in others
                if (it["track_id"], is_skip(it)) == (report["track_id"], is_skip(report))
                and report["played_at"] - it["played_at"] <= seconds
            ]

        bulk = is_bulk(report, reports)
        if not bulk and any(same_source for same_source, _ in like(sent, 5)):
            continue
        sent.append(report)
        others = [time for same_source, time in like(plays, 90) if not same_source]
        last = [it for it in plays if report["played_at"] - it["played_at"] > 90][-1:]
        going_on = like([it for it in last if may_be_one_listen(it, report)], 1800)
        others += [time for same_source, time in going_on if not same_source]
        free = {(report["track_id"], report.get("source"), time) for time in others} - taken
        if free and not bulk:
            taken.add(max(free, key=lambda match: match[-1]))
        else:
            plays.append(report | {"bulk": bulk})
    return plays


def pairs_within(sequences, window):
    """In how many sequences each two different items are at most `window` apart, both ways."""
    counts = Counter()
    for items in sequences:
        near = {
            pair
            for (here, one), (there, other) in combinations(enumerate(items), 2)
            if there - here <= window and one != other and None not in (one, other)
            for pair in ((one, other), (other, one))
        }
        counts.update(near)
    return counts


class Plain:
    def __init__(self, log):
        self.reports, self.playlists, self.declared, self.tags = defaultdict(dict), {}, {}, {}
        self.follows = set()
        for message in log:
            self._learn({field: value for field, value in message.items() if value is not None})
        # Each user's plays, skips included, by time and then by arrival.
        self.plays = {
            user: without_duplicates(sorted(reports.values(), key=lambda it: it["played_at"]))
            for user, reports in self.reports.items()
        }
        self.artist = self._artists()
        self.sessions = sorted(self._sessions(), key=lambda it: it.start)

    def _learn(self, message):
        user = message.get("user")
        match message.get("type", "play"):
            case "play":
                known = self.reports[user].setdefault(
                    (message["track_id"], message["played_at"]), message
                )
                ending = message.keys() & {"ms_played", "duration_ms", "skipped"}
                known.update({field: message[field] for field in ending})
            case "playlist":
                entries = [it | {"played_at": 0} for it in message["tracks"]]
                old = self.playlists.get(message["id"])
                if not old or (old.owner, old.plays) != (user, entries):
                    self.playlists.pop(message["id"], None)  # a changed one is the newest
                    self.playlists[message["id"]] = Session(user, 0, entries)
            case "track":
                self.declared[message["track_id"]] = message
            case "tags":
                self.tags[message.get("track_id") or message["artist"].lower()] = message["tags"]
            case "follow":
                self.follows.add((user, message["friend"]))
            case "unfollow":
                self.follows.discard((user, message["friend"]))
            case "forget":
                self.reports.pop(user, None)
                self.playlists = {id: it for id, it in self.playlists.items() if it.owner != user}
                self.follows = {pair for pair in self.follows if user not in pair}

    def _artists(self):
        """Each track's artist: its declaration's, or else its earliest report's that has one."""
        reports = [it for reports in self.reports.values() for it in reports.values()]
        reports += [it for playlist in self.playlists.values() for it in playlist.plays]
        reports.sort(key=lambda it: (it["played_at"], it.get("artist") or ""))
        artists = {}
        for it in [*self.declared.values(), *reports]:
            named = (it.get("artist") or "").lower() or None
            artists[it["track_id"]] = artists.get(it["track_id"]) or named
        return artists

    def _sessions(self):
        sessions = [playlist for playlist in self.playlists.values() if playlist.plays]
        for user, plays in self.plays.items():
            last = {}
            for play in (it for it in plays if not is_skip(it) and not it["bulk"]):
                label, time = play.get("session"), play["played_at"]
                if label not in last or (
                    not label and time - last[None].plays[-1]["played_at"] > GAP
                ):
                    last[label] = Session(user, time, [])
                    sessions.append(last[label])
                last[label].plays.append(play)
        return sessions

    def heard(self, user):
        """A user's plays that are no skips, and the entries of their playlists."""
        lists = [it for it in self.playlists.values() if it.owner == user]
        plays = [it for it in self.plays.get(user, ()) if not is_skip(it)]
        return [entry for playlist in lists for entry in playlist.plays] + plays

    def artists_of(self, tracks):
        return [self.artist.get(track) for track in tracks]
