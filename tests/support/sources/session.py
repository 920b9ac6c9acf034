"""The features of the source `session`."""

from itertools import pairwise, takewhile

from tests.support.sources.statement import Statement, summed

SEEDS_FOLLOWED = 3


def stays(seeds):
    """For each step of the session, the latest first, whether it stayed with an artist."""
    return [bool(one.artist) and one.artist == other.artist for one, other in pairwise(seeds[::-1])]


def state(question, ties, others):
    seeds, artist_of = question.seeds, question.plain.artist
    latest_first, last_artist = seeds[::-1], seeds[-1].artist
    known = [it.track for it in seeds if it.known]

    def by_last_artist(artist):
        return artist is not None and artist == last_artist

    def recency(track):
        return max((50 / n for n, it in enumerate(latest_first, 1) if it.track == track), default=0)

    # What came n tracks after the n-th last one, where that was played before, gets 1/n.
    session_next = summed(
        (later.track, 1 / n)
        for n, seed in enumerate(latest_first[:SEEDS_FOLLOWED], 1)
        for earlier, later in zip(seeds, seeds[n:], strict=False)
        if earlier.track == seed.track and later.known
    )
    return Statement(
        track_votes={"session_next": session_next},
        artist_votes={
            "artist_in_session": summed((it.artist, 1) for it in seeds),
            "artist_in_session_lately": summed(
                (it.artist, 1 / n**2) for n, it in enumerate(latest_first, 1)
            ),
        },
        facts={
            "same_artist": lambda track: by_last_artist(artist_of[track]),
            "in_session": known.count,
            "session_recency": recency,
        },
        context={
            "session_length": len(seeds),
            "session_over": question.over,
            "stored": question.stored,
            "discover": question.discover,
            "artist_run": len(list(takewhile(by_last_artist, (it.artist for it in latest_first)))),
            "stays_with_artist": 8 * sum(stays(seeds)) / max(1, len(seeds) - 1),
            "stays_lately": 8 * sum(it / (n * (n + 1)) for n, it in enumerate(stays(seeds), 1)),
            "seeds_known": 8 * len(known) / len(seeds),
            "seeds_repeated": 8 * (len(known) - len(set(known))) / len(seeds),
            "total_session_next": 4 * session_next.total(),
        },
        track_priors={"session_next": 0.5},
        artist_priors={"artist_in_session": 1, "artist_in_session_lately": 2},
    )
