"""Each model's formula, stated slowly over the sessions of `Plain`."""

import math
from collections import Counter
from itertools import combinations, pairwise

from tests.support.plain import GAP, pairs_within
from tests.support.sources.question import timeline_of

DAY = 86400


def cosine(one, other):
    lengths = math.hypot(*one.values()) * math.hypot(*other.values())
    return sum(one[tag] * other.get(tag, 0) for tag in one) / lengths if lengths else 0


def completed_at(tracks, antecedent, ordered):
    """The first place by which a session has had the antecedent, or None."""
    if not ordered:
        return max(map(tracks.index, antecedent)) if set(antecedent) <= set(tracks) else None
    place = -1
    for track in antecedent:
        if track not in tracks[place + 1 :]:
            return None
        place = tracks.index(track, place + 1)
    return place


class Formulas:
    """The scores for one request. Each method is a model or a signal, and scores one track."""

    def __init__(self, plain, settings, at, user=None, recent=None):
        self.plain, self.settings, self.bounds = plain, settings, settings.bounds
        self.at, self.user, self.window = at, user, settings.tables.pair_window
        own = [it for it in plain.sessions if user and it.owner == user]
        still_open = own and own[-1].start and at - own[-1].plays[-1]["played_at"] <= GAP
        self.current = own[-1] if own and (still_open or not recent) else None
        whole = recent or (own[-1].tracks[0 if still_open else -10 :] if own else [])
        self.h = whole[-self.bounds.session_plays :]
        self.lth = [it for it in own if it is not self.current]
        self.artists = set(plain.artists_of(self.h)) - {None}
        by_artist = [plain.artists_of(it.tracks) for it in plain.sessions]
        self.count = Counter(track for it in plain.sessions for track in set(it.tracks))
        self.sessions = Counter(artist for it in by_artist for artist in set(it) - {None})
        self.cooc = pairs_within([it.tracks for it in plain.sessions], self.window)
        self.both = pairs_within(by_artist, self.window)
        self.both.update({(artist, artist): count for artist, count in self.sessions.items()})
        self._neighbours = {}

    def all(self, name):
        if name in ("paper", "cooccurrence", "counting"):
            return getattr(self, name)()
        formula = getattr(self, name.replace("-", "_"))
        return {track: formula(track) for track in self.plain.artist}

    def newest(self, track, m):
        return [it for it in self.plain.sessions if track in it.tracks][-m:]

    def earlier_tracks(self):
        lth = self.lth[-self.bounds.history_sessions :]
        return [track for it in lth for track in it.tracks[-self.bounds.session_plays :]]

    def votes(self, t, tracks, itself):
        if itself not in self._neighbours:
            m = self.bounds.sessions_per_track
            shared = Counter(it for track in set(tracks) for it in self.newest(track, m))
            similar = [
                (count / math.sqrt(len(set(tracks)) * len(set(it.tracks))), it.start, it.tracks)
                for it, count in shared.items()
                if it is not itself and it is not self.current
            ]
            self._neighbours[itself] = sorted(similar)[-self.settings.knn.neighbours :]
        return sum(similarity for similarity, _, held in self._neighbours[itself] if t in held)

    def knn(self, t):
        return self.votes(t, self.h, None)

    def long_term_knn(self, t):
        lth = self.lth[-self.bounds.history_queries :]
        return sum(self.votes(t, it.tracks[-self.bounds.session_plays :], it) for it in lth)

    def repetition(self, t):
        mine = self.settings.paper.repetition
        current = self.current.plays if self.current else []
        earlier = [it for it in self.plain.heard(self.user) if it not in current]
        earlier = earlier[-self.bounds.history_plays :] if self.user else []
        times = [it["played_at"] for it in earlier if it["track_id"] == t]
        repeats = set(self.h) & {it["track_id"] for it in earlier}
        if not times or (mine.only_in_mode and len(repeats) <= len(set(self.h)) / 2):
            return 0
        r1 = self.count[t] >= mine.popular_share * max(self.count.values())
        apart = [min((time - self.at) % DAY, (self.at - time) % DAY) for time in times if time]
        r2 = any(seconds <= mine.hours * 3600 for seconds in apart)
        r3 = self.plain.artist[t] in self.artists
        r4 = mine.time_share * r2 + (1 - mine.time_share) * r3
        decay = 2 ** -((self.at - max(times)) / DAY / mine.half_life_days)
        if mine.decay == "ratio":
            decay = max(times) / self.at
        return len(times) * decay * {"R1": r1, "R2": r2, "R3": r3, "R4": r4}[mine.strategy]

    def favorite_artists(self, t):
        mine, artist = self.settings.paper.favorite_artists, self.plain.artist[t]

        def sim(other):
            both = self.both[artist, other] * (mine.own_artist if artist == other else 1)
            if both and mine.similarity == "cosine":
                return both / (self.both[artist, artist] * self.both[other, other]) ** 0.5
            return both

        now, before = (
            self.count[t] * sum(map(sim, artists))
            for artists in (self.artists, set(self.plain.artists_of(self.earlier_tracks())))
        )
        return mine.alpha * now + (1 - mine.alpha) * before

    def vector(self, track):
        tagged = [tags for tags in self.plain.tags.values() if tags]
        tags = self.plain.tags.get(track) or self.plain.tags.get(self.plain.artist.get(track), {})
        return {
            tag: weight
            / math.hypot(*tags.values())
            * math.log(1 + len(tagged) / sum(tag in it for it in tagged))
            for tag, weight in (tags if track in self.plain.artist else {}).items()
        }

    def topics(self, t):
        now, before = (
            cosine(sum(map(Counter, map(self.vector, tracks)), Counter()), self.vector(t))
            for tracks in (self.h, self.earlier_tracks())
        )
        alpha = self.settings.paper.topics.alpha
        return alpha * now + (1 - alpha) * before

    def friends(self, t):
        followers = Counter(friend for _, friend in self.plain.follows)
        return sum(
            math.log(1 + followers[friend])
            for user, friend in self.plain.follows
            if user == self.user
            and [it["track_id"] for it in self.plain.heard(friend)].count(t)
            >= self.settings.paper.friends.favorite_plays
        )

    def paper(self):
        total, weights = Counter(), self.settings.paper.weights
        for name in weights.__struct_fields__:
            scores = self.all(name) if getattr(weights, name) else {None: 0}
            low, high = min(scores.values()), max(scores.values())
            for track in scores if high > low else ():
                total[track] += getattr(weights, name) * (scores[track] - low) / (high - low)
        return total

    def cooccurrence_track(self, t):
        return sum(
            self.cooc[a, t]
            / sum(self.cooc[a, other] for other in self.count)
            * math.log(max(self.count.values()) / self.count[a] + 1)
            for a in set(self.h)
            if self.cooc[a, t]
        )

    def cooccurrence_artist(self, t):
        if not self.sagh(t):
            return 0
        artist = self.plain.artist[t]
        total = sum(count for it, count in self.count.items() if self.plain.artist[it] == artist)
        rarity = math.log(max(self.sessions.values()) / self.sessions[artist] + 1)
        return self.count[t] / total * rarity

    def cooccurrence(self):
        total = Counter()
        for name, share in (("cooccurrence-track", 0.55), ("cooccurrence-artist", 0.45)):
            scores = self.all(name)
            total.update({t: share * it / max(scores.values()) for t, it in scores.items() if it})
        return total

    def _own_listens(self, reports):
        """(track, time, weight), among the listener's latest reports. Playlists have no time."""
        half_life = self.settings.counting.half_life_days * DAY
        return [
            (it["track_id"], it["played_at"], 2 ** ((it["played_at"] - self.at) / half_life))
            for it, kind in timeline_of(self.plain, self.user)[-reports:]
            if kind == "listen" and it["played_at"]
        ]

    def counting(self):
        if not self.h:
            return Counter()
        last, artist_of = self.h[-1], self.plain.artist
        names = "own_followers", "session_followers", "own_artist", "favorites"
        counts = {name: Counter() for name in names}
        by_artist = [
            it for it in artist_of if artist_of[it] and artist_of[it] == artist_of.get(last)
        ]
        counts["artist"] = {it: self.count[it] for it in by_artist}
        counts["followers"] = self.all("sequential-rules")
        listens = self._own_listens(self.bounds.searched_plays)
        for at, (track, _, weight) in enumerate(listens):
            counts["own_artist"][track] += weight * (track in [last, *by_artist])
            for steps, (one, later) in enumerate(pairwise(listens[at:]), 1):
                if track != last or steps > self.window or later[1] - one[1] > GAP:
                    break
                counts["own_followers"][later[0]] += weight / steps**2
        for track, _, weight in self._own_listens(self.bounds.history_plays):
            counts["favorites"][track] += weight
        for (at, track), (place, later) in combinations(enumerate(self.h), 2):
            if track == last and later in artist_of and place - at <= self.window:
                counts["session_followers"][later] += 1 / (place - at) ** 2
        total = Counter()
        for name, count in counts.items():
            weight, top = getattr(self.settings.counting, name), max(count.values(), default=0)
            total.update({t: weight * it / top for t, it in count.items() if it})
        return total

    def popular(self, t):
        return self.count[t]

    def sagh(self, t):
        return self.count[t] * (self.plain.artist[t] in self.artists)

    def cagh(self, t):
        a = self.plain.artist[t]
        return self.count[t] * sum(
            self.both[a, b] / math.sqrt(self.sessions[a] * self.sessions[b])
            for b in self.artists
            if self.both[a, b]
        )

    def confidence(self, antecedent, t, ordered):
        sessions = [set(self.newest(it, self.bounds.sessions_per_rule)) for it in antecedent]
        holds_t = []
        for tracks in (it.tracks for it in set.intersection(*sessions)):
            if (place := completed_at(tracks, antecedent, ordered)) is not None:
                start = place + 1 if ordered else max(0, place - self.window)
                holds_t.append(t in tracks[start : place + self.window + 1])
        return sum(holds_t) / len(holds_t) if holds_t and t not in antecedent else 0

    def association_rules(self, t, ordered=False):
        last = self.h[-self.settings.rules.window :]
        pairs = {it if ordered else tuple(sorted(it)) for it in pairwise(last) if it[0] != it[1]}
        return sum(self.confidence(it, t, ordered) for it in pairs | {(it,) for it in last})

    def sequential_patterns(self, t):
        return self.association_rules(t, ordered=True)

    def sequential_rules(self, t):
        sessions = self.newest(self.h[-1], self.bounds.sessions_per_last_track) if self.h else []
        return sum(
            1 / steps**2
            for it in sessions
            for place, track in enumerate(it.tracks)
            for steps, later in enumerate(it.tracks[place + 1 :], 1)
            if track == self.h[-1] and later == t and steps <= self.window
        )
