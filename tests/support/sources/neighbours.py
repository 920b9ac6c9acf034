"""The features of the source `neighbours`."""

import math
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

from tests.support.plain import Session
from tests.support.sources.choosing import leaders
from tests.support.sources.question import trust
from tests.support.sources.statement import Statement, summed

LEAST_HISTORY = 50
USUAL = SimpleNamespace(seeds=10, half=2, sessions=50, kept=48, before=6, after=12, long=50)
WIDE = SimpleNamespace(seeds=20, half=8, sessions=200, kept=192, before=24, after=48, long=12)
SESSIONS_PER_OWNER = 4
MOST_IN_ORDER = 3


@dataclass(eq=False)
class Neighbour:
    session: Session
    trust: float
    # Of its anchor, the seed that first found it: how far from the last, and its first place here.
    back: int
    place: int
    similarity: float = 0
    # How many seeds found it and are as far from the anchor as they are in the request.
    aligned_seeds: int = 0


def is_wide(question):
    return len(question.earlier) < LEAST_HISTORY


def find_neighbours(question, ties, effort):
    """Each seed, the last first, finds its newest sessions among those that their owners allow."""
    community, latest_first = question.community, [it.track for it in question.seeds[::-1]]
    listeners = 2 + community.size
    allowance = max(SESSIONS_PER_OWNER, 48 // listeners)
    found, used = {}, Counter()

    def admit(session, back, track):
        owner = session.owner or session
        n = used[owner] = 1 if owner == question.user else used[owner] + 1
        if n <= allowance:
            found[session] = Neighbour(
                session, 2 / (n * (n + 1)), back, session.tracks.index(track)
            )
        return n <= allowance

    tracks = [it for it in dict.fromkeys(latest_first) if it in question.plain.artist]
    for track in tracks[: effort.seeds]:
        back = latest_first.index(track)
        rarity = math.log2(2 * listeners / math.sqrt(1 + community.reach[track]))
        weight = rarity / (1 + back / effort.half) if back else 2 * rarity
        holders = community.sessions_with[track]
        room = effort.sessions if back else 2 * effort.sessions
        for session in sorted(holders, key=lambda it: (-it.start, -ties.session_hashes[it])):
            if session is question.session:  # it takes a place, but is no neighbour
                room -= 1
            elif session in found or admit(session, back, track):
                room -= 1
                it = found[session]
                it.similarity += weight
                it.aligned_seeds += it.place - session.tracks.index(track) == back - it.back
            if not room:
                break
    return list(found.values())


def state(question, ties, others):
    effort, artist_of = WIDE if is_wide(question) else USUAL, question.plain.artist
    found = find_neighbours(question, ties, effort)
    best = max((it.similarity for it in found), default=0)
    standing = {it: it.similarity * (1 + it.trust) for it in found}
    kept = leaders(standing, effort.kept, met={it: at for at, it in enumerate(found)})
    own = [it for it in kept if question.user and it.session.owner == question.user]
    theirs = [it for it in kept if it not in own]

    def first_listens(it):
        """(track, trust, distance from the anchor) of each track first played near it."""
        tracks = it.session.tracks
        return [
            (track, trust(it.session.plays[at]), at - it.place)
            for at, track in enumerate(tracks)
            if -effort.before <= at - it.place <= effort.after and tracks.index(track) == at
        ]

    def knn(neighbours):
        def weight(it):
            length = len(it.session.plays) / effort.long
            return it.trust * (it.similarity / best) ** 2 / math.sqrt(1 + length)

        return summed(
            (track, chosen * weight(it))
            for it in neighbours
            for track, chosen, _ in first_listens(it)
        )

    def following(it):
        return it.session.plays[it.place + 1 :][: effort.after]

    def next_other_artist(it):
        anchors = artist_of[it.session.tracks[it.place]]
        for play in following(it):
            if artist_of[play["track_id"]] != anchors:
                return artist_of[play["track_id"]], it.trust * trust(play) / (1 + it.back)
        return None, 0

    near = [
        (track, it.trust * chosen / (1 + it.back), distance)
        for it in theirs
        for track, chosen, distance in first_listens(it)
    ]
    # The listen that is as far after the anchor as the next track will be.
    aligned = [
        (
            play["track_id"],
            it.trust * trust(play),
            it.back,
            min(it.aligned_seeds - 1, MOST_IN_ORDER),
        )
        for it in theirs
        for play in following(it)[it.back : it.back + 1]
    ]
    votes = {
        "next": summed((track, vote) for track, vote, back, _ in aligned if not back),
        "next_in_order": summed((track, vote * n) for track, vote, back, n in aligned if not back),
        "aligned": summed(
            (track, vote * (1 + n) / back) for track, vote, back, n in aligned if back
        ),
        "after": summed((track, vote / far) for track, vote, far in near if far > 0),
        "before": summed((track, vote / -far) for track, vote, far in near if far < 0),
        "knn": knn(theirs),
        "own_knn": knn(own),
    }
    return Statement(
        track_votes=votes,
        artist_votes={"artist_follows": summed(map(next_other_artist, theirs))},
        context={
            "neighbours": len(found),
            "best_similarity": best / 4,
            **{
                f"total_{name}": 4 * votes[name].total()
                for name in ("next", "next_in_order", "aligned", "knn", "own_knn")
            },
        },
        track_priors={
            "next": 0.5,
            "next_in_order": 0.2,
            "aligned": 0.2,
            "after": 1,
            "before": 0.4,
            "knn": 1.2,
            "own_knn": 1,
        },
        artist_priors={"knn": 0.3, "own_knn": 0.3, "artist_follows": 0.3},
    )
