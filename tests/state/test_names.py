"""When two spellings are one track."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from state.facts.names import fold
from tests.support.engines import START, ask, engine_of


def engine_with(*names):
    plays = [{"user": "ana", "played_at": START + 200 * at, **it} for at, it in enumerate(names)]
    return engine_of(plays)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Caf\u00e9", "Cafe\u0301"),
        ("Ｗｏｒｄｓ", "words"),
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
        ("Résumé", "Resume"),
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
