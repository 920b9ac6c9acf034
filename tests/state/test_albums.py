"""Which track is next on an album, and what a listener's row of the cache knows of shuffling."""

from random import Random

import pytest

from scoring.engine import Engine
from state.facts.albums import follows_on_album, next_on_album
from state.facts.flags import shuffle_of
from state.kernel import kernel
from state.tables import NONE
from tests.support.engines import START, engine_of, feed, ids_of_tracks, session
from tests.support.random_logs import cut
from tests.support.windows import windowed
from topics.errors import InvalidMessage
from topics.messages import TrackName
from topics.requests import Request


@kernel
def _order(tables, earlier, later):
    return next_on_album(tables, earlier), follows_on_album(tables, earlier, later)


def track(number, **fields):
    names = {"artist": "Oda", "title": f"Song {number}", "album": "Shorts"}
    return {"type": "track", "number": number, **names, **fields}


def test_the_next_track_follows_from_the_last_declarations_alone():
    random, engine, declared = Random(0), Engine(), {}
    log = [
        track(
            random.choice([None, *range(12)]),
            track_id=f"t{random.randrange(40)}",
            title=None,
            artist=random.choice(["Oda", "ODA", "Pike", "Various Artists"]),
            album=random.choice(["Shorts", "shorts ", "Longs", None]),
            disc=random.choice([None, 1, 2]),
            available=random.random() < 0.8,
        )
        for _ in range(300)
    ]

    def album(it):
        is_known = it["album"] and it["artist"] != "Various Artists" and it["number"] is not None
        return is_known and (it["artist"].lower(), it["album"].lower().strip())

    def place(it):
        return it["disc"] or 1, it["number"]

    for batch in cut(random, log, 30):
        feed(engine, batch)
        with engine.snapshot() as blocks:
            engine = Engine.restore(engine.settings, blocks)
        declared |= {it["track_id"]: it for it in batch}
        rows = ids_of_tracks(engine)
        for name, it in declared.items():
            others = [o for o in declared.values() if album(it) and album(o) == album(it)]
            later = [o for o in others if o["available"] and place(o) > place(it)]
            best = {rows[o["track_id"]] for o in later if place(o) == min(map(place, later))}
            assert _order(engine.state.tables, rows[name], 0)[0] in (best or {NONE})
    assert engine.digest() == engine_of(list(declared.values())).digest()


@pytest.mark.parametrize("window", [1000, 4])
@pytest.mark.parametrize("library_has_ids", [True, False])
@pytest.mark.parametrize("plays_have_ids", [True, False])
def test_plays_and_the_library_may_name_tracks_differently(plays_have_ids, library_has_ids, window):
    log = [track(n, track_id=f"t{n}" if library_has_ids else None) for n in (1, 2, 4)]
    names = [
        {"track_id": f"t{n}" if plays_have_ids else None, "artist": "oda", "title": f"song {n}"}
        for n in (1, 2)
    ]
    log += [{"user": "ana", "played_at": START + 200 * n, **it} for n, it in enumerate(names)]
    engine = engine_of(log + session("ben", START + 9000, "b1 " * 9), windowed(window))
    engine.context.open(Request(user="ana", at=START), 1)
    tables, details = engine.state.tables, engine.state.catalogue.details_of
    first, second = tables.own_timeline[engine.context.query.asked["own"]]["track"].tolist()
    assert [_order(tables, *it)[1] for it in ((first, second), (second, first))] == [True, False]
    following = [_order(tables, it, it)[0] for it in (first, second)]
    assert [it[2].lower() for it in details(following)] == ["song 2", "song 4"]
    assert tables.tracks["offered"][following].all()
    assert following[1] in engine.context.names.tracks(TrackName(artist="Oda", title="Song 4"))


@kernel
def _shuffle_at(tables, own, place):
    return shuffle_of(tables.own_timeline[own][place])


@pytest.mark.parametrize("window", [1000, 4])
def test_the_cache_knows_each_plays_shuffling_and_album(window):
    plays = session("ana", START, "a1 a2 a3 b1", skipped=False)
    albums, shuffles = ["One", "ONE", "Two", "One"], [True, False, None, None]
    for play, album, shuffle in zip(plays, albums, shuffles, strict=True):
        play |= {"album": album, "shuffle": shuffle}
    engine = engine_of(plays + session("ben", START + 9000, "c1 " * 9), windowed(window))
    feed(engine, [plays[0] | {"shuffle": None}, plays[3] | {"shuffle": True}])
    tables, own = engine.state.tables, engine.state.cache.own("ana")
    assert tables.cached["past"][own] == (4 if window == 4 else 0)
    assert [_shuffle_at(tables, own, place) for place in range(4)] == [1, 0, -1, 1]
    hashes = tables.track_albums["album"][tables.own_timeline[own]["track"]].tolist()
    assert all(hashes) and list(map(hashes.index, hashes)) == [0, 0, 2, 3]


@pytest.mark.parametrize(
    "released, day",
    [(1971, 365), ("1969", -365), ("1970-02", 31), ("1970-01-03T08:00:00Z", 2), (864_000.5, 10)],
)
def test_a_release_is_dated_by_its_day(released, day):
    engine = engine_of([track(1, released=released)])
    assert engine.state.tables.track_albums["released"].tolist() == [day]
    assert next(engine.export())[0].released == released


@pytest.mark.parametrize(
    "field, value",
    [("released", it) for it in ("soon", "2024-13", 12, START * 1000, float("nan"))]
    + [("number", -1), ("number", 1.5), ("disc", 10_000)],
)
def test_a_bad_place_or_date_is_refused_by_name(field, value):
    with pytest.raises(InvalidMessage, match=field):
        engine_of([track(1) | {field: value}])
