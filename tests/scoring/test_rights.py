"""A track is offered only where its declarations allow, in every model."""

import pytest

from scoring.models import MODELS
from streamer import Recommender
from tests.support.engines import START, engine_of, ids, session
from topics.errors import InvalidMessage, SegueError

PLAYS = session("ana", START, "a1 a2 a3", title="Tide")
TRACK = {"type": "track", "track_id": "a2"}
BY_NAME = {"type": "track", "artist": "a", "title": "Tide"}


def regions_with_the_track(*declarations):
    """Every model must give the same ones, in every mode."""
    engine = engine_of([*PLAYS, *declarations])
    [regions] = {
        frozenset(
            region
            for region in (None, "GB", "IE")
            if "a2" in ids(engine, recent=["x"], model=model, mode=mode, region=region)
        )
        for model in MODELS
        for mode in ("next", "radio", "discover")
    }
    return regions


@pytest.mark.parametrize(
    "messages, regions",
    [
        ([{"regions": []}], set()),
        ([{"available": False}, {"title": "Tide, corrected"}], set()),
        ([{"available": False}, {"regions": ["GB"]}], set()),
        ([{"regions": []}, {"available": True, "regions": None}], set()),
        ([{"regions": ["GB"]}, {"title": "Tide, corrected"}], {None, "GB"}),
        ([{"available": False, "regions": ["GB"]}, {"available": True}], {None, "GB"}),
        ([{"regions": []}, {"regions": ["*"]}], {None, "GB", "IE"}),
    ],
)
def test_rights_last_until_they_are_stated_again(messages, regions):
    titled = [TRACK | {"title": "Its own"} | message for message in messages]
    assert regions_with_the_track(*titled) == regions


def test_a_takedown_by_name_reaches_a_track_that_states_no_rights():
    assert regions_with_the_track(BY_NAME, TRACK) == {None, "GB", "IE"}
    assert regions_with_the_track(BY_NAME | {"available": False}, TRACK) == set()


def test_an_unknown_field_of_a_track_is_refused():
    with pytest.raises(InvalidMessage, match="unknown field `availible`"):
        Recommender().add(TRACK | {"availible": False})


def test_a_library_file_fails_closed_too(tmp_path):
    path, recommender = tmp_path / "library.csv", Recommender()
    path.write_text('track_id,regions\nblank,\nquoted,""\nnowhere,[]\n')
    recommender.import_files(path, library=True)
    assert {track.track_id for track in recommender.recommend().tracks} == {"blank", "quoted"}
    path.write_text("track_id,availible\nblank,false\n")
    with pytest.raises(SegueError, match="'availible' looks like available"):
        recommender.import_files(path, library=True)
