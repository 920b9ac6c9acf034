"""The features of the source `taste`."""

from collections import Counter

from tests.support.formulas import DAY
from tests.support.sources.question import trust
from tests.support.sources.statement import Statement, summed

SEEDS_CHECKED = 12


def state(question, ties, others):
    artist_of, last = question.plain.artist, question.seeds[-1]
    # Plays stamped in bulk count for their tracks, but not for their artists.
    heard = [it for it, kind in question.timeline if kind in ("listen", "bulk")]
    listens = [it for it, kind in question.timeline if kind == "listen"]
    own_seeds = Counter(it.track for it in question.seeds if question.stored)
    # Counters drop what falls to 0 or under.
    times_heard = Counter(it["track_id"] for it in heard) - own_seeds
    plays = summed((it["track_id"], trust(it)) for it in heard)
    plays -= summed((it.track, it.trust) for it in question.seeds if question.stored)
    times_heard_artist = summed((artist_of[it["track_id"]], 1) for it in listens)
    artist_plays = summed((artist_of[it["track_id"]], trust(it)) for it in listens)
    last_heard = {it["track_id"]: it["played_at"] for it in heard}
    checked = question.seeds[-SEEDS_CHECKED:]

    def play_recency(track):
        if not last_heard.get(track):
            return 0
        last_report, _ = question.timeline[-1]
        return 1000 / (0.2 + (last_report["played_at"] - last_heard[track]) / DAY)

    def share_of_artist_plays(track):
        return 100 * plays[track] / (2 + artist_plays[artist_of[track]]) if artist_of[track] else 0

    return Statement(
        facts={
            "artist_plays": lambda track: artist_plays[artist_of[track]] / 4,
            "plays": lambda track: plays[track],
            "play_recency": play_recency,
            "share_of_artist_plays": share_of_artist_plays,
        },
        context={
            "seeds_heard": 8 * sum(it.track in times_heard for it in checked) / len(checked),
            "last_plays": times_heard[last.track],
            "last_artist_plays": times_heard_artist[last.artist] / 4,
        },
    )
