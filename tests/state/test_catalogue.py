"""The catalogue's rows: finding them, lending them, and using them again."""

import numpy as np

from scoring.engine import Engine
from state.facts.lookup import artist_with, track_with
from state.facts.names import stable_hash
from state.kernel import kernel
from state.tables import NONE
from tests.support.engines import feed


@kernel
def rows_with(tables, tiebreak):
    return track_with(tables, tiebreak), artist_with(tables, tiebreak)


def plays(user, numbers):
    return [
        {"user": user, "played_at": 1000 + 200 * n, "track_id": f"t{n}", "artist": f"A{n // 2}"}
        for n in numbers
    ]


def forget(user):
    return [{"type": "forget", "user": user}]


def test_kernels_find_just_the_tracks_and_artists_that_exist():
    engine = Engine()
    tables = engine.state.tables
    assert rows_with(tables, 1) == (NONE, NONE)
    feed(engine, plays("ana", range(300)) + plays("bo", range(200, 500)))
    feed(engine, forget("ana"))
    for n in range(500):
        track, _ = rows_with(tables, stable_hash(f"t{n}"))
        _, artist = rows_with(tables, stable_hash(f"a{n // 2}"))
        if n < 200:
            assert (track, artist) == (NONE, NONE)
        else:
            assert engine.state.catalogue.details_of(np.array([track]))[0][0] == f"t{n}"
            assert tables.tracks["artist"][track] == artist != NONE


def test_lent_rows_are_no_part_of_the_catalogue_and_a_restore_frees_them():
    engine, plain = Engine(), Engine()
    catalogue, tables = engine.state.catalogue, engine.state.tables
    feed(engine, plays("ana", range(4)))
    tracks, artists = catalogue.lend("tracks", 5), catalogue.lend("artists", 2)
    blank = tables.tracks[tracks]
    assert set(blank["artist"]) == {*tables.track_tagset[tracks], *tables.artist_tagset[artists]}
    assert set(blank["artist"]) == {NONE}
    tables.tracks["tiebreak"][tracks], tables.tracks["artist"][tracks] = 7, artists[0]
    tables.artists["tiebreak"][artists] = 7
    feed(engine, plays("ana", range(4, 8)))
    feed(plain, plays("ana", range(8)))
    assert (engine.digest(), engine.stats()) == (plain.digest(), plain.stats())
    assert engine.search("t") == plain.search("t") != []
    assert catalogue.details_of(tracks) == [None] * 5
    assert rows_with(tables, 7) == (NONE, NONE)
    with engine.snapshot() as blocks:
        restored = Engine.restore(engine.settings, blocks).state
    catalogue.take_back("tracks", tracks)
    for state in (engine.state, restored):
        assert set(state.catalogue.lend("tracks", 5)) == set(tracks)
        assert state.tables.tracks[tracks].tolist() == blank.tolist()


def test_the_log_of_changes_names_what_came_went_or_changed():
    engine = Engine()
    changes = engine.state.catalogue.changes

    def logs(messages, *names):
        count = changes.count
        feed(engine, messages)
        return set(changes.since(count)) == set(map(stable_hash, names))

    track = {"type": "track", "track_id": "t0"}
    assert logs(plays("ana", [0, 2]), "t0", "t2", "a0", "a1")
    assert logs(plays("bo", [0]))
    assert logs([track], "t0")
    assert logs([track | {"album": "First"}])
    assert logs([track | {"available": False}], "t0")
    assert logs([track | {"regions": ["se"]}], "t0")
    assert logs([track | {"artist": "B"}], "t0", "a0", "b")
    assert logs(forget("ana"), "t2", "a1")
    changes.add(np.arange(70_000))
    assert changes.since(0) is None
    assert changes.since(changes.count - 60_000).tolist() == list(range(10_000, 70_000))
