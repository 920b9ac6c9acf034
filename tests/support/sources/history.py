"""The features of the source `history`, for a timeline of under 2,000 reports."""

from itertools import pairwise, takewhile
from typing import NamedTuple

from tests.support.formulas import DAY
from tests.support.plain import GAP
from tests.support.sources.question import trust
from tests.support.sources.statement import Statement, summed

SEEDS_SEARCHED = 3
LISTENS_OF_LAST_SEED, LISTENS_OF_SEED = 12, 4
LISTENS_OF_LAST_ARTIST, LISTENS_OF_ARTIST = 160, 40
RECENT_REPORTS, LATEST_LISTENS = 200, 30
BEFORE, AFTER = 4, 8
REPORTS_PER_LISTEN = 4


class Report(NamedTuple):
    track: str
    artist: str | None
    time: int
    trust: float
    is_listen: bool


class Visit(NamedTuple):
    """An earlier listen of the seed that is `back` from the last."""

    back: int
    weight: float
    # The listens on each side, nearest first.
    before: list
    after: list
    # How many of those before it are the seeds before that seed, with no break.
    in_order: int


def maker(it):
    """A track with no artist is an artist of its own."""
    return it.artist or ("track", it.track)


def lateness(report, reports):
    """A half at 60 days before the last of the reports."""
    return 1 / (1 + (reports[-1].time - report.time) / (60 * DAY))


def listens_along(reports, most):
    """The listens that follow the first report, as far as a silence."""
    steps = pairwise(reports[: REPORTS_PER_LISTEN * most])
    unbroken = takewhile(lambda step: abs(step[0].time - step[1].time) <= GAP, steps)
    return [report for _, report in unbroken if report.is_listen][:most]


def visits_to(seeds, reports):
    latest_first = seeds[::-1]
    for back, seed in enumerate(latest_first[:SEEDS_SEARCHED]):
        places = [at for at, it in enumerate(reports) if it.is_listen and it.track == seed.track]
        for n, at in enumerate(places[::-1][: LISTENS_OF_SEED if back else LISTENS_OF_LAST_SEED]):
            before = listens_along(reports[at::-1], BEFORE)
            pairs = zip(before, latest_first[back + 1 :], strict=False)
            yield Visit(
                back,
                weight=(0.25 + lateness(reports[at], reports)) / (1 + n / 4),
                before=before,
                after=listens_along(reports[at:], AFTER),
                in_order=len(list(takewhile(lambda it: it[0].track == it[1].track, pairs))),
            )


def listens_of_makers(seeds, reports):
    """(back, place, vote) of the latest listens by each of the last seeds' artists."""
    makers = [maker(it) for it in seeds[::-1][:SEEDS_SEARCHED]]
    for back in map(makers.index, set(makers)):
        places = [at for at, it in enumerate(reports) if it.is_listen and maker(it) == makers[back]]
        for at in places[-(LISTENS_OF_ARTIST if back else LISTENS_OF_LAST_ARTIST) :]:
            vote = (0.1 + lateness(reports[at], reports)) * reports[at].trust / (1 + 2 * back)
            yield back, at, vote


def state(question, ties, others):
    artist_of = question.plain.artist
    reports = [
        Report(
            it["track_id"], artist_of[it["track_id"]], it["played_at"], trust(it), kind == "listen"
        )
        for it, kind in question.earlier
    ]
    visits = list(visits_to(question.seeds, reports))
    of_makers = list(listens_of_makers(question.seeds, reports))
    recent = [it for it in reports[-RECENT_REPORTS:] if it.is_listen][::-1]
    # The listen that is as far after a visit as the next track will be after its seed.
    aligned = [(it, it.after[it.back]) for it in visits if len(it.after) > it.back]

    def nearby(side):
        return summed(
            (listen.track, it.weight * listen.trust / (distance * (1 + it.back)))
            for it in visits
            for distance, listen in enumerate(getattr(it, side), 1)
        )

    votes = {
        "own_next": summed((to.track, it.weight * to.trust) for it, to in aligned if not it.back),
        "own_next_in_order": summed(
            (to.track, it.weight * to.trust * it.in_order) for it, to in aligned if not it.back
        ),
        "own_aligned": summed(
            (to.track, it.weight * to.trust * (1 + it.in_order) / it.back)
            for it, to in aligned
            if it.back
        ),
        "own_after": nearby("after"),
        "own_before": nearby("before"),
        "own_by_artist": summed((reports[at].track, vote) for _, at, vote in of_makers),
        "own_recent": summed((it.track, it.trust / (1 + n / 50)) for n, it in enumerate(recent)),
    }
    stays = sum(maker(one) == maker(other) for one, other in pairwise(recent))
    repeats = len(recent) - len({it.track for it in recent})
    last_time = reports[-1].time if reports else 0
    return Statement(
        track_votes=votes,
        artist_votes={
            "artist_own_follows": summed(
                (following.artist, vote)
                for back, at, vote in of_makers
                for following in reports[at + 1 : at + 2]
                if not back and following.is_listen and following.time - reports[at].time <= GAP
            ),
            "artist_own_lately": summed(
                (it.artist, it.trust / n) for n, it in enumerate(recent[:LATEST_LISTENS], 1)
            ),
        },
        context={
            "history": len(reports) / 100,
            "history_age": min(30, max(0, question.at - last_time) / DAY) if last_time else 0,
            "habit_of_staying": 8 * stays / (1 + len(recent)),
            "habit_of_repeating": 8 * repeats / (1 + len(recent)),
            **{
                f"total_{name}": 4 * votes[name].total()
                for name in ("own_next", "own_next_in_order", "own_aligned", "own_by_artist")
            },
        },
        track_priors={
            "own_next": 0.5,
            "own_next_in_order": 0.2,
            "own_aligned": 0.2,
            "own_after": 1,
            "own_before": 0.4,
            "own_by_artist": 1,
            "own_recent": 1,
        },
        artist_priors={"own_recent": 0.2, "artist_own_follows": 0.3, "artist_own_lately": 0.2},
    )
