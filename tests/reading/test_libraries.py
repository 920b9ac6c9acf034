"""Keeping the declared tracks in step with files."""

import shutil

import pytest

from replay.reading import UnreadableFile
from streamer import Recommender
from tests.support.files import NOON, jsonl, write
from tests.support.subsonic import song_file

MBID = "0a1b2c3d-0000-4000-8000-00000000abcd"


@pytest.fixture
def recommender():
    with Recommender() as recommender:
        yield recommender


def playable(recommender, folder):
    tracks = recommender.recommend(only="located", n=100).tracks
    return sorted(it.location.removeprefix(f"{folder}/") for it in tracks)


def test_a_folders_tags_are_read_and_else_its_paths(recommender, tmp_path):
    tags = {"album": "Notes", "track": 3, "disc": 2, "year": 1997, "genres": ["Folk"]}
    song_file(tmp_path / "a.mp3", 2, artist="Oda", title="Brief", mb_trackid=MBID, **tags)
    song_file(tmp_path / "Heron/Reeds/04 Wade.mp3")
    write(tmp_path, "Heron/Reeds/05 Torn.flac", "no audio")
    write(tmp_path, "Heron/cover.jpg", "")
    write(tmp_path, ".hidden/Oda - Secret.mp3", "")
    (tmp_path / "Heron/loop").symlink_to(tmp_path)
    recommender.import_files(tmp_path, library=True)
    brief, wade, torn = recommender._durable.engine.declared()
    assert (brief.artist, brief.title, brief.album, brief.uri) == ("Oda", "Brief", "Notes", MBID)
    assert (brief.disc, brief.number, brief.released, brief.tags) == (2, 3, "1997", ["Folk"])
    assert 1900 < brief.duration_ms < 2200
    assert [(it.artist, it.title, it.number) for it in (wade, torn)] == [
        ("Heron", "Wade", 4),
        ("Heron", "Torn", 5),
    ]


def test_what_is_gone_is_dropped_and_may_come_back(recommender, tmp_path):
    music, names = (
        tmp_path / "music",
        ["Oda/High/01 Intro.mp3", "Oda/Low/01 Intro.mp3", "Oda/Low/02 B.mp3"],
    )
    elsewhere = song_file(tmp_path / "music too/Oda/Far/01 Intro.mp3")
    for there in (names, names[1:], names[:1], names, names[2:]):
        shutil.rmtree(music, ignore_errors=True)
        for name in there:
            song_file(music / name)
        recommender.import_files(music / ".." / "music", library=True)
        recommender.import_files(tmp_path / "music too", library=True)
        assert playable(recommender, music) == sorted([*there, str(elsewhere)])
    (music / names[2]).unlink()
    with pytest.raises(UnreadableFile, match="no usable rows"):
        recommender.import_files(music, library=True)
    assert len(playable(recommender, music)) == 2


def test_a_takedown_outlasts_an_import(recommender, tmp_path):
    song_file(tmp_path / "Oda - Brief.mp3")
    recommender.add({"type": "track", "artist": "Oda", "title": "Brief", "available": False})
    for _ in range(2):
        recommender.import_files(tmp_path, library=True)
    assert playable(recommender, tmp_path) == []


@pytest.mark.parametrize("library_first", [True, False])
def test_a_history_joins_a_library_by_mbid(recommender, tmp_path, library_first):
    song_file(tmp_path / "music/a.mp3", artist="Oda", title="Brief", mb_trackid=MBID)
    names = {
        "artist_name": "オダ",
        "track_name": "手紙",
        "additional_info": {"recording_mbid": MBID},
    }
    history = write(tmp_path, "l.jsonl", jsonl({"listened_at": NOON, "track_metadata": names}))
    for is_library in (library_first, not library_first) * 2:
        recommender.import_files(
            tmp_path / "music" if is_library else history, "ana", library=is_library
        )
    [track] = recommender.profile("ana").recent
    assert (recommender.stats().tracks, track.location) == (1, str(tmp_path / "music/a.mp3"))


@pytest.mark.parametrize("mode", ["next", "radio", "discover"])
def test_a_list_of_located_tracks_is_full(recommender, mode):
    names = [{"artist": f"Artist {n % 40}", "title": f"Song {n}"} for n in range(600)]
    recommender.add(
        it | {"user": "ana", "played_at": NOON + 200 * n} for n, it in enumerate(names[30:])
    )
    recommender.add(it | {"type": "track", "location": "/a.mp3"} for it in names[:30])
    recommender.add(it | {"type": "track", "location": "subsonic:1"} for it in names[30:90])
    tracks = recommender.recommend(user="ana", mode=mode, only="located").tracks
    assert [it.location for it in tracks] == ["/a.mp3"] * 20
