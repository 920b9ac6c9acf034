"""The features of the source `history`, for a timeline of under 32,768 reports."""

from itertools import pairwise, takewhile
from typing import NamedTuple

from tests.support.formulas import DAY
from tests.support.sources.statement import Statement, summed

SEEDS_SEARCHED = 3
VISITS_OF_LAST_START, VISITS_OF_START = 12, 4
ARTIST_LISTENS = 200
RECENT_LISTENS, LATEST_LISTENS = 200, 30
BEFORE, AFTER = 4, 8
REPORTS_PER_START = 4


class Visit(NamedTuple):
    """An earlier start of the track that is `back` from the last."""

    back: int
    time: int
    weight: float
    # The starts on each side, nearest first.
    before: list
    after: list
    # How many of those before it are the starts before that one, with no break.
    in_order: int


def maker(it):
    """A track with no artist is an artist of its own."""
    return it.artist or ("track", it.track)


def lateness(report, reports):
    """A half at 60 days before the last of the reports."""
    return 1 / (1 + (reports[-1].time - report.time) / (60 * DAY))


def starts_along(reports, most, forwards):
    """The starts that come after the first report, as far as a silence."""
    steps = pairwise(reports[: REPORTS_PER_START * most])
    unbroken = takewhile(lambda step: step[forwards].follows, steps)
    return [report for _, report in unbroken if report.is_start][:most]


def visits_of(question):
    reports, starts = question.visited, question.starts
    for back, start in enumerate(starts[:SEEDS_SEARCHED]):
        places = question.visits(start.track, start.place)
        for n, at in enumerate(places[: VISITS_OF_START if back else VISITS_OF_LAST_START]):
            before = starts_along(reports[at::-1], BEFORE, forwards=False)
            pairs = zip(before, starts[back + 1 :], strict=False)
            yield Visit(
                back,
                reports[at].time,
                weight=(0.25 + lateness(reports[at], reports)) / (1 + n / 4),
                before=before,
                after=starts_along(reports[at:], AFTER, forwards=True),
                in_order=len(list(takewhile(lambda it: it[0].track == it[1].track, pairs))),
            )


def listens_of_makers(seeds, reports):
    """(back, place, vote) of the latest listens by any of the last seeds' artists."""
    makers = [maker(it) for it in seeds[::-1][:SEEDS_SEARCHED]]
    places = [at for at, it in enumerate(reports) if it.kind == "listen" and maker(it) in makers]
    for at in places[-ARTIST_LISTENS:]:
        back = makers.index(maker(reports[at]))
        yield back, at, (0.1 + lateness(reports[at], reports)) * reports[at].trust / (1 + 2 * back)


def state(question, ties, others):
    reports, visits = question.reports[: len(question.earlier)], list(visits_of(question))
    of_makers = list(listens_of_makers(question.seeds, reports))
    latest = reports[::-1][: REPORTS_PER_START * RECENT_LISTENS]
    places = [at for at, it in enumerate(latest) if it.kind == "listen"][:RECENT_LISTENS]
    recent = [latest[at] for at in places]
    passed = latest[: places[-1]] if len(places) == RECENT_LISTENS else latest
    # The start that is as far after a visit as the next track will be after its own.
    aligned = [(it, it.after[it.back]) for it in visits if len(it.after) > it.back]
    straight = [(it, to) for it, to in aligned if not it.back]
    heard_next = [
        (it, to)
        for it, _ in straight
        for to in [start for start in it.after if start.kind == "listen"][:1]
    ]

    def nearby(side):
        return summed(
            (listen.track, it.weight * listen.trust / (distance * (1 + it.back)))
            for it in visits
            for distance, listen in enumerate(getattr(it, side), 1)
        )

    votes = {
        "own_next": summed((to.track, it.weight * to.trust) for it, to in heard_next),
        "own_next_in_order": summed(
            (to.track, it.weight * to.trust * it.in_order) for it, to in heard_next
        ),
        "own_straight": summed(
            (to.track, it.weight * to.trust * (1 + it.in_order))
            for it, to in straight
            if not to.shuffled
        ),
        "own_aligned": summed(
            (to.track, it.weight * to.trust * (1 + it.in_order) / it.back)
            for it, to in aligned
            if it.back
        ),
        "own_onward": summed(
            (to.track, it.weight * to.trust * ((1 + it.in_order) / (1 + it.back)) ** 2 / further)
            for it in visits
            for further, to in enumerate(it.after[it.back :], 1)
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
                if not back and following.kind == "listen" and following.follows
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
            "habit_of_skipping": 8 * sum(it.kind == "skip" for it in passed) / (1 + len(recent)),
            "on_time": sum(
                question.pause > 0 and abs(to.time - it.time - question.pause) <= 5
                for it, to in straight
            ),
            "total_own_straight": 4 * votes["own_straight"].total(),
            **{
                f"total_{name}": 4 * votes[name].total()
                for name in ("own_next", "own_next_in_order", "own_aligned", "own_by_artist")
            },
        },
        track_priors={
            "own_next": 0.5,
            "own_next_in_order": 0.2,
            "own_straight": 0.2,
            "own_aligned": 0.2,
            "own_onward": 0.3,
            "own_after": 1,
            "own_before": 0.4,
            "own_by_artist": 1,
            "own_recent": 1,
        },
        artist_priors={"own_recent": 0.2, "artist_own_follows": 0.3, "artist_own_lately": 0.2},
    )
