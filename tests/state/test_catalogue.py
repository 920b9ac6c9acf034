"""The catalogue's rows: finding them, lending them, and using them again."""

import gc
import sys

import numpy as np
import pytest

from scoring.engine import Engine
from state.facts.blake import stable_hashes
from state.facts.lookup import artist_with, track_with
from state.facts.names import stable_hash
from state.facts.stamps import Arrival
from state.kernel import kernel
from state.steps import finish
from state.tables import NONE
from tests.support.engines import feed
from topics.messages import Tagging, Track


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


def test_many_hashes_at_once_are_those_of_one_at_a_time():
    texts = [("aé\n" * size)[:size] for size in (*range(300), 70_000)] + ["x" * 128, "x" * 256]
    for some in (texts[:15], texts[:16], texts, ["x"] * 65_536):
        assert stable_hashes(some).tolist() == list(map(stable_hash, some))


def test_a_row_that_is_no_tracks_cannot_be_read():
    catalogue = Engine().state.catalogue
    for row in (NONE, 0):
        with pytest.raises(IndexError):
            catalogue.details_of([row])


def round_of(number):
    """New tracks, with namesakes, two spellings each, new artists and a new source."""
    numbers = range(100 * number, 100 * number + 100)
    some = [it | {"title": "Song", "source": f"phone {number}"} for it in plays("ana", numbers)]
    return some + [it | {"user": "bo", "album": "Album"} for it in some]


def test_rows_are_blanked_and_used_again_as_tracks_come_and_go():
    engine, sizes = Engine(), set()
    for number in range(6):
        fresh, tables = Engine(), engine.state.tables
        feed(engine, round_of(number))
        feed(fresh, round_of(number))
        assert engine.digest() == fresh.digest()
        assert engine.search(f"a{50 * number} song") == fresh.search(f"a{50 * number} song") != []
        feed(engine, forget("ana") + forget("bo"))
        sizes.add(tuple(map(tables.length, ("tracks", "artists", "mentions", "sources"))))
        for name in ("pages", "track_pairs", "artist_pairs", "hits", "index", "sightings"):
            assert not getattr(tables, name).sizes.any()
        for name in ("mentions", "artists", "track_names", "track_versions", "lookup_counts"):
            assert not getattr(tables, name).view(np.uint8).any()
        if number % 2:
            with engine.snapshot() as blocks:
                engine = Engine.restore(engine.settings, blocks)
    assert sizes == {(100, 50, 200, 1)}


def test_a_search_does_not_return_the_track_that_took_over_a_row():
    engine = Engine()
    feed(engine, plays("ana", [1]))
    assert engine.search("t1")
    searching = engine.searching("t1", 10)
    next(searching)
    feed(engine, forget("ana"))
    feed(engine, plays("bo", [2]))
    assert engine.state.tables.length("tracks") == 1
    assert finish(searching) == []


def test_a_rebuild_remembers_when_declarations_and_tags_were_made():
    def apply(engine, time, available, tag):
        track = Track(track_id="t", title=tag, available=available)
        engine.apply([track, Tagging(track_id="t", tags=[tag])], Arrival([time], time, False))

    engine = Engine()
    apply(engine, 9, False, "new")
    with engine.snapshot() as blocks:
        rebuilt = Engine.rebuild(engine.settings, blocks)
    apply(rebuilt, 5, True, "old")
    assert list(rebuilt.export()) == list(engine.export())


@pytest.mark.parametrize("kind", [{"type": "track"}, {"user": "ana", "played_at": 1000}])
def test_a_track_is_no_python_object_and_its_names_are_stored_once(kind):
    def add(first):
        for start in range(first, first + 2000, 500):
            numbers = range(start, start + 500)
            names = ({"track_id": f"{n:022}", "artist": "A", "title": f"{n:050}"} for n in numbers)
            feed(engine, [it | kind for it in names])
        engine.search("a")
        gc.collect()
        return sys.getallocatedblocks()

    engine = Engine()
    before = add(0)
    assert add(2000) - before < 200
    assert engine.state.tables.pages.sizes.sum() < 4000 * (22 + 50 + 32)
