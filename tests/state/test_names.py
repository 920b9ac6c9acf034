"""When two spellings are one track."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from state.facts.former_ids import FormerIds, former_id
from state.facts.names import fold, track_id_of
from tests.support.engines import START, ask, engine_of, feed, ids


def engine_with(*names):
    plays = [{"user": "ana", "played_at": START + 200 * at, **it} for at, it in enumerate(names)]
    return engine_of(plays)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Caf\u00e9", "Cafe\u0301"),
        ("Ｗｏｒｄｓ", "words"),
        ("Résumé", "Resume"),
        ("Ødegrid", "Odegrid"),
        ("İLIK", "ilık"),
        ("冬 〜雪〜", "冬 ～雪～"),
        ("Salt & Rain", "Salt and Rain"),
        ("Words (with The Herons)", "Words"),
        ("Words - Ana Remix", "Words [Ana Remix]"),
        ("Words - Live", "Words (Live)"),
        ("STRASSE", "Straße"),
        ("  Two \t Step\u00a0", "two step"),
        ("Don’t Say “No”", 'Don\'t Say "No"'),
        ("Don´t Go", "Don't Go"),
        ("North – South", "North - South"),
        ("Words (Remastered)", "Words"),
        ("Words - 2011 Remaster", "Words"),
        ("Words - Remastered 2009", "Words"),
        ("Words [2015 Digital Remaster]", "Words"),
        ("Words (feat. Ana & Ben)", "Words"),
        ("Words feat. Ana", "Words"),
        ("Words ft. Ana (Live)", "Words (Live)"),
        ("Words (feat. Ana) - Remastered", "Words"),
        ("Words - Remastered (feat. Ana)", "Words"),
    ],
)
def test_spellings_of_one_name(one, other):
    stats = engine_with(*({"artist": it, "title": it} for it in (one, other))).stats()
    assert (stats.plays, stats.tracks, stats.artists) == (2, 1, 1)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Words (Live)", "Words"),
        ("Words - Radio Edit", "Words"),
        ("Words (Feather Mix)", "Words"),
        ("A Great Feat", "A Great"),
        ("Master of Words", "of Words"),
        ("(Remastered)", "(feat. Ana)"),
        ("Tyler, The Creator", "Tyler"),
        ("Simon & Garfunkel", "Simon"),
        ("Words with Me", "Words"),
        ("Words (With Strings)", "Words"),
        ("Words - Ana Remix", "Words (Ben Remix)"),
        ("かき", "かぎ"),
        ("Мой", "Мои"),
        ("Mưa", "Mua"),
        ("!!!", "???"),
    ],
)
def test_different_names(one, other):
    stats = engine_with(*({"artist": it, "title": it} for it in (one, other))).stats()
    assert (stats.tracks, stats.artists) == (2, 2)


def test_an_id_is_the_same_as_a_number_or_text_and_outranks_the_name():
    name = {"artist": "Low", "title": "Words"}
    engine = engine_with({"track_id": 7}, {"track_id": "7", **name}, {"track_id": 8, **name})
    assert sorted(it.track_id for it in engine.find("LOW", "words")) == ["7", "8"]
    assert len(ask(engine)) == 2
    assert ask(engine, exclude=[name]) == []


def test_a_reply_spells_a_track_as_its_earliest_play_did():
    late = {"artist": "Low", "title": "Words", "played_at": START - 999}
    [track] = ask(engine_with({"artist": "LOW", "title": "words (remastered)"}, late))
    assert (track.artist, track.title) == ("Low", "Words")


PIECES = [" ", "a", "É", "(", ")", "[", "]", " - ", "feat. ", "ft.", "Remastered", "2011", "’"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_folded_name_stays_as_it_is_and_is_not_empty(name):
    assert fold(fold(name)) == fold(name)
    assert bool(fold(name)) == bool(name.strip())


NAMES = st.lists(st.sampled_from([*PIECES, "&", ";", "ß", "İ", "(With ", "Live"])).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.tuples(NAMES, NAMES), max_size=20))
def test_names_in_bulk_get_the_ids_and_former_ids_of_each_alone(names):
    former_ids = FormerIds()
    naming = former_ids.learn_many([(None, *it, None, None) for it in names])
    assert naming.ids == [track_id_of(None, *it) for it in names]
    renamed = {former_id(*it) for it in names if former_id(*it) != track_id_of(None, *it)}
    assert former_ids.successors.keys() == renamed


def test_joined_artists_are_their_first():
    names = ({"artist": it, "title": "Duet"} for it in ("Oda • Heron", "Oda;Heron", "Oda"))
    assert engine_with(*names).stats().tracks == 1


def test_an_id_from_format_1_still_finds_its_track():
    name = {"artist": "Sölve & Oda", "title": "Ferry"}
    old, new = former_id(**name), track_id_of(None, **name)
    engine = engine_with(name, {"track_id": "after"}, {"track_id": old}, {"track_id": "other"})
    with engine.snapshot() as blocks:
        engine = type(engine).restore(engine.settings, blocks)
    assert old != new and engine.stats().tracks == 3
    assert ids(engine, recent=[old]) == ids(engine, recent=[new])
    assert ids(engine, candidates=[old]) == [new]
    assert new not in ids(engine, exclude=[old])
    feed(engine, [{"type": "ban", "user": "ana", "track_id": old}])
    assert new not in ids(engine, user="ana")
