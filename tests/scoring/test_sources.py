"""The hybrid's evidence equals the plain statement of each source.

At a cut-off, equal and nearly equal things go by a hash or by the order they were met in, which no
formula fixes. So the oracles borrow those orders from the engine, as `Ties`, and nothing else. They
apply the rule for near ties themselves: a wrong order can only swap things that it calls equal.
"""

import math
from random import Random

import pytest

from scoring.hybrid.layout import SOURCES
from state.kernel import fields_of
from tests.support.engines import START, ask, engine_of
from tests.support.formulas import DAY
from tests.support.plain import GAP, Plain
from tests.support.random_logs import USERS, album_run, crowded_log, messy_log, some_track, tidy_log
from tests.support.sources import (
    albums,
    history,
    hits,
    hybrid,
    neighbours,
    question,
    session,
    starts,
    taste,
)
from tests.support.sources.engine_side import Found, session_hashes
from tests.support.sources.question import Community, Question

PARTS = ("track_votes", "artist_votes", "facts", "context")
UNKNOWN = [
    {"track_id": "new"},
    {"track_id": "new by a known artist", "artist": "ARTIST 1"},
    {"track_id": "new by a stranger", "artist": "Nobody"},
]


class Case:
    def __init__(self, community, request, found):
        self.community, self.request, self.found = community, request, found
        self.question = Question(community, **request)
        self.each, self.whole = hybrid.statements(self.question, found.ties)

    def amounts(self, stated):
        """(feature, the engine's amounts, the oracle's), each by what they are of."""
        found = self.found
        for name, votes in (stated.track_votes | stated.artist_votes).items():
            yield name, (found.track_votes | found.artist_votes)[name], votes
        for name, fact in stated.facts.items():
            yield name, found.facts[name], {track: fact(track) for track in found.shortlist}
        for name, amount in stated.context.items():
            yield name, {"request": found.context[name]}, {"request": amount}

    def differences(self, stated):
        # The engine adds up floats of 32 bits.
        return [
            (name, of, got.get(of, 0), expected.get(of, 0))
            for name, got, expected in self.amounts(stated)
            for of in got.keys() | expected.keys()
            if not math.isclose(got.get(of, 0), expected.get(of, 0), rel_tol=2e-5)
        ]


def last_time(log, user):
    return max((it.get("played_at", 0) for it in log if it.get("user") == user), default=START)


def requests_of(user, at, seeds):
    """An open session, one that is over, `recent` in place of either, and the same to discover."""
    return [
        {"user": user, "at": at + 60},
        {"user": user, "at": at + GAP + 1},
        {"user": user, "at": at + 60, "recent": seeds()},
        {"user": user, "at": at + 40 * DAY, "recent": seeds()},
        {"user": user, "at": at + GAP, "mode": "discover"},
        {"user": user, "at": at + DAY, "recent": seeds(), "mode": "discover"},
    ]


def small_cases(random, log):
    def seeds():
        pool = [some_track(random) for _ in range(6)] + random.sample(UNKNOWN, 2)
        chosen = random.choices(pool, k=random.randint(1, 9))
        skips = [it | {"skipped": True} for it in random.choices(pool, k=random.randint(0, 3))]
        seeds = [it | {"autoplay": random.random() < 0.2} for it in chosen] + skips
        return random.sample(seeds, len(seeds))

    requests = [it for user in USERS for it in requests_of(user, last_time(log, user), seeds)]
    requests += [{"at": START, "recent": seeds()}, {"user": "new", "at": START, "recent": seeds()}]
    return cases_of(log, requests)


def crowded_cases(random):
    def seeds():
        return album_run(random, random.choice([4, 30, 70]))

    log = crowded_log(random)
    at = last_time(log, "ana")
    # One listener has just too few reports for the usual search, and one just enough.
    for reports in (49, 50):
        for n, track in enumerate(album_run(random, reports)):
            log.append({"user": f"has {reports}", "played_at": at + 200 * n + 7, **track})
    for n, track in enumerate(album_run(random, 60)):
        log.append({"user": "ana", "played_at": at + DAY + 200 * n + 3, **track})
    at = last_time(log, "ana")
    album = [{"track_id": f"c{number}"} for number in range(7)]
    openings = [album, album[:3], album[::-1], seeds() + album[:1], seeds()]
    requests = [
        {"user": user, "at": at + DAY, "recent": recent}
        for user in ("ana", None)
        for recent in openings
    ]
    requests += [{"user": f"has {n}", "at": at + DAY, "recent": album} for n in (49, 50)]
    requests += [{"user": "ana", "at": at, "recent": seeds(), "n": 170}]
    requests += [
        {"user": user, "at": last_time(log, user) + 200} for user in ("ana", "has 49", "has 50")
    ]
    for user in ("ana", "fan 1"):
        requests += requests_of(user, last_time(log, user), seeds)
    return cases_of(log, requests)


def cases_of(log, requests):
    engine, plain = engine_of(log), Plain(log)
    community, hashes, cases = Community(plain), session_hashes(engine, plain), []
    for request in requests:
        ask(engine, **request)
        found = Found(engine, hashes)
        if Question(community, **request).seeds:
            cases.append(Case(community, request, found))
        else:
            assert found.shortlist == []
    return cases


@pytest.fixture(scope="module")
def cases():
    made = crowded_cases(Random(0))
    for random in map(Random, range(10)):
        made += small_cases(random, tidy_log(random, 200, playlists=5))
        made += small_cases(random, messy_log(random))
    return made


@pytest.fixture(scope="module")
def ranked(cases):
    """With an empty shortlist, the engine does not finish the context."""
    return [it for it in cases if it.found.shortlist]


@pytest.mark.parametrize("source", SOURCES)
def test_every_declared_feature_has_an_oracle_and_is_seen_with_a_value(ranked, source):
    assert source in hybrid.ORACLES, f"state {source} plainly in tests/support/sources"
    declared = {part: set(fields_of(getattr(SOURCES[source], part))) for part in PARTS}
    assert {part: set(getattr(ranked[0].each[source], part)) for part in PARTS} == declared
    seen = {
        name
        for case in ranked
        for name, _, expected in case.amounts(case.each[source])
        if any(expected.values())
    }
    assert seen == set().union(*declared.values())


@pytest.mark.parametrize("source", hybrid.ORACLES)
def test_a_source_gives_what_its_oracle_states(ranked, source):
    for case in ranked:
        assert case.differences(case.each[source]) == [], case.request


def test_the_shortlist_is_the_best_of_a_fixed_mix_of_shares(cases):
    for case in cases:
        expected = hybrid.shortlist(case.question, case.found.ties, case.whole)
        assert sorted(case.found.shortlist) == sorted(expected), case.request
    sizes = {len(case.found.shortlist) for case in cases}
    # Each of the three cuts is made, less the track that was just played.
    assert all(sizes & {size - 1, size} for size in (144, 170, 288))


def test_the_ranker_sees_rough_logs_of_shares_facts_and_context(ranked):
    for case in ranked[::5]:
        found = case.found
        features, context = hybrid.seen_by_ranker(case.question.plain, case.whole, found.shortlist)
        assert found.ranker_context == pytest.approx(context, abs=1e-4)
        assert found.ranker_features.keys() == features.keys()
        for name, expected in features.items():
            assert math.dist(found.ranker_features[name], expected) < 1e-3, (name, case.request)


def bounds(source, holder, names):
    return [pytest.param(source, holder, it, id=f"{source} {it}") for it in names.split()]


@pytest.mark.parametrize(
    ("source", "holder", "bound"),
    [
        *bounds("session", question, "SEEDS END_OF_LAST_SESSION"),
        *bounds("session", session, "SEEDS_FOLLOWED"),
        *bounds("history", history, "SEEDS_SEARCHED VISITS_OF_LAST_START VISITS_OF_START"),
        *bounds("history", history, "ARTIST_LISTENS BEFORE AFTER"),
        *bounds("history", history, "RECENT_LISTENS LATEST_LISTENS"),
        *bounds("starts", question, "STARTS"),
        *bounds("starts", starts, "VISITS VISITS_IN_ORDER TRACK_VISITS STRETCH SPREAD WARMEST"),
        *bounds("albums", albums, "STARTS_COMPARED"),
        *bounds("neighbours", neighbours, "LEAST_HISTORY SESSIONS_PER_OWNER MOST_IN_ORDER"),
        *bounds("neighbours", neighbours.USUAL, "seeds sessions kept before after"),
        *bounds("neighbours", neighbours.WIDE, "seeds sessions kept before after"),
        *bounds("hits", hits, "LIKELY_ARTISTS HITS LEAST_HITS"),
        *bounds("taste", taste, "SEEDS_CHECKED"),
    ],
)
def test_the_logs_are_large_enough_to_show_a_bound_that_is_one_off(
    ranked, monkeypatch, source, holder, bound
):
    def restated(case):
        asked = Question(case.community, **case.request)
        return hybrid.ORACLES[source].state(asked, case.found.ties, case.whole)

    monkeypatch.setattr(holder, bound, getattr(holder, bound) + 1)
    assert any(case.differences(restated(case)) for case in ranked)
