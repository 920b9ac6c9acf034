"""The features of the source `starts`, for a timeline of under 32,768 reports."""

import math
from itertools import pairwise, takewhile

from tests.support.formulas import DAY
from tests.support.sources.choosing import leaders
from tests.support.sources.statement import Statement, summed

VISITS, VISITS_IN_ORDER, TRACK_VISITS = 12, 4, 6
STRETCH, SPREAD, WARMEST = 16, 4, 16


def lately(age):
    return 0.15 + 1 / (1 + age / 1000)


def state(question, ties, others):
    starts, reports = question.starts, question.visited
    end, tracks = len(reports), [it.track for it in starts]
    visits = [question.visits(it.track, it.place)[:VISITS] for it in starts]
    warmth = summed(
        (max(0, end - 1 - place + side) // STRETCH, 0.5 / (1 + back / 4) / len(places) ** 0.25)
        for back, places in enumerate(visits)
        if tracks.index(tracks[back]) == back
        for place in places
        for side in (-SPREAD, SPREAD)
    )
    standing = {stretch: it * lately(stretch * STRETCH) for stretch, it in warmth.items()}
    warmest = leaders(standing, WARMEST, met={it: at for at, it in enumerate(warmth)})
    own_along = summed(
        (report.track, standing[stretch] * warmth[stretch] * report.trust)
        for stretch in warmest
        for report in reports[::-1][stretch * STRETCH :][:STRETCH]
        if report.is_start
    )
    gaps = {
        back: 1 + (end if start.place is None else start.place) - places[0]
        for back, (start, places) in enumerate(zip(starts, visits, strict=True))
        if places
    }
    in_old_order = [
        any(place - 1 in before[:VISITS_IN_ORDER] for place in places[:VISITS_IN_ORDER])
        for places, before in pairwise(visits)
    ]
    stays = [bool(one.artist) and one.artist == other.artist for one, other in pairwise(starts)]
    skips = summed((it["track_id"], kind == "skip") for it, kind in question.timeline)
    tries = summed((it["track_id"], kind != "duplicate") for it, kind in question.timeline)

    last_kinds = {it.track: it.kind for it in question.reports if it.is_start}
    times = {it.track: it.time for it in question.reports if it.kind != "duplicate"}

    def start_recency(track):
        if not (end and times.get(track)):
            return 0
        return 1000 * DAY / (900 + question.reports[-1].time - times[track])

    def ages(track):
        return [end - 1 - place for place in question.visits(track)[:TRACK_VISITS]]

    def fading(steps):
        return 8 * sum(it / (n * (n + 1)) for n, it in enumerate(steps, 1))

    return Statement(
        track_votes={"own_along": own_along},
        artist_votes={
            "artist_started": summed((it.artist, 1 / n**2) for n, it in enumerate(starts, 1)),
            "artist_skipped": summed((it.artist, it.skipped / n) for n, it in enumerate(starts, 1)),
        },
        facts={
            "started_last": lambda track: sum(10_000 / (2 + it) for it in ages(track)[:1]),
            "started_before": lambda track: sum(10_000 / (2 + it) for it in ages(track)[1:2]),
            "started_lately": lambda track: 4 * sum(map(lately, ages(track))),
            "warmth": lambda track: (
                16 * sum(lately(it) * warmth[it // STRETCH] for it in ages(track))
            ),
            "skip_share": lambda track: 8 * skips[track] / (1 + tries[track]) if end else 0,
            "skipped_last": lambda track: end > 0 and last_kinds.get(track) == "skip",
            "start_recency": start_recency,
            "by_last_started": lambda track: (
                question.plain.artist[track] == starts[0].artist is not None
            ),
        },
        context={
            "shuffling": starts[0].place is not None and reports[starts[0].place].shuffled,
            "pause": question.pause / 4,
            "skip_run": len(list(takewhile(lambda it: it.skipped, starts))),
            "skip_rate": 8 * sum(it.skipped for it in starts) / len(starts),
            "starts_stay": fading(stays),
            "starts_known": 8 * len(gaps) / len(starts),
            "last_start_gap": 10_000 / gaps.get(0, math.inf),
            "usual_start_gap": 10_000 / math.prod(gaps.values()) ** (1 / len(gaps)) if gaps else 0,
            "in_old_order": 8 * sum(in_old_order) / len(starts),
            "in_old_order_lately": fading(in_old_order),
            "warmest": 4 * max((warmth[it] for it in warmest), default=0),
            "total_own_along": own_along.total() / 8,
        },
        track_priors={"own_along": 2.5},
        artist_priors={"artist_started": 1},
    )
