"""Exports that nest their plays, split them, or look like something else."""

import json
import plistlib

import pytest

from replay.reading import UnreadableFile
from state.facts.names import track_id_of
from tests.support.files import HEADER, NOON, column, counts, jsonl, read, write, zipped

MBID = "0a1b2c3d-0000-4000-8000-00000000abcd"
AT_NOON = "2024-03-04T12:00:00Z"


def plays(history):
    return [(it.user, it.played_at, it.artist, it.title) for it in history.plays.messages()]


def lists(history):
    return {it.id: [(t.artist, t.title) for t in it.tracks] for it in history.facts}


def aliases(name):
    return {"aliases": [{"alias": "?", "is_primary": False}, {"alias": name, "is_primary": True}]}


SCROBBLE = {"artist": {"#text": "Oda"}, "name": "Brief", "mbid": "", "streamable": "0"}
PAGE = {"track": [SCROBBLE, SCROBBLE | {"date": {"uts": str(NOON)}}], "@attr": {"user": "ana"}}
KOITO = {"track": aliases("Brief"), "album": None, "artists": [aliases("Oda")]}
LISTEN = {"listened_at": NOON, "track_metadata": {"artist_name": "Oda", "track_name": "Brief"}}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"recenttracks": PAGE}),
        json.dumps([PAGE]),
        json.dumps([{"recenttracks": PAGE | {"track": PAGE["track"][1]}}]),
        json.dumps({"user": "ana", "listens": [KOITO | {"listened_at": AT_NOON}]}, indent=1),
        f"Artist;Album;AlbumId;Track;Date#ana\r\nOda;;;Brief;{NOON}000",
        zipped(
            {"a/listens/1.jsonl": jsonl(LISTEN), "a/user.json": '{"user_id":1,"username":"ana"}'}
        ),
    ],
)
def test_exports_that_name_their_listener(tmp_path, content):
    assert plays(read(write(tmp_path, "export", content))) == [("ana", NOON, "Oda", "Brief")]


@pytest.mark.parametrize("odd", [{"album": "none"}, {"artists": [aliases("Oda"), 7]}])
def test_a_value_of_the_wrong_type_among_lists_costs_no_other_record(tmp_path, odd):
    listens = [KOITO | {"listened_at": NOON}, KOITO | odd | {"listened_at": NOON + 600}]
    history = read(write(tmp_path, "k.json", json.dumps({"user": "ana", "listens": listens})))
    assert plays(history) == [("ana", NOON + later, "Oda", "Brief") for later in (0, 600)]


def test_maloja(tmp_path):
    track = {"artists": ["Oda", "Heron"], "title": "Brief", "album": None, "length": 200}
    export = {"maloja": {}, "scrobbles": [{"time": NOON, "track": track, "duration": None}]}
    history = read(write(tmp_path, "m.json", json.dumps(export)), user="ana")
    assert (plays(history), column(history, "duration_ms")) == (
        [("ana", NOON, "Oda", "Brief")],
        [200_000],
    )


@pytest.mark.parametrize(
    "wording", ["Watched {}", "{} angesehen", "Has visto {}", "{} を視聴しました"]
)
@pytest.mark.parametrize("has_gone", [True, False])
def test_youtube_music_in_any_language(tmp_path, wording, has_gone):
    url = "https://music.youtube.com/watch?v=1"

    def entry(title, header="YouTube Music", **more):
        return {
            "header": header,
            "title": wording.format(title),
            "titleUrl": url,
            "time": AT_NOON,
        } | more

    by = {"subtitles": [{"name": "Oda - Topic"}]}
    entries = [
        entry("Has Been", **by),
        entry("A kettle", "YouTube", **by),
        *[entry(url)] * has_gone,
    ]
    history = read(write(tmp_path, "w.json", json.dumps(entries)), user="ana")
    assert plays(history) == [("ana", NOON, "Oda", "Has Been")]


def test_apple_music_joins_a_paused_play(tmp_path):
    rows = """Artist Name,Content Name,Genre,Event Type,End Reason Type,Event Start Timestamp,\
Event End Timestamp,Play Duration Milliseconds,Start Position In Milliseconds
Oda,Brief,Folk,PLAY_END,NATURAL_END_OF_TRACK,2024-03-04T12:09:00Z,2024-03-04T12:10:00Z,60000,20000
Oda,Brief,Folk,PLAY_END,PLAYBACK_MANUALLY_PAUSED,,2024-03-04T12:00:20Z,20000,0
Oda,Brief,Folk,LYRIC_DISPLAY,,2024-03-04T12:00:05Z,2024-03-04T12:00:09Z,4000,0
Oda,Brief,Folk,PLAY_END,TRACK_SKIPPED_FORWARDS,2024-03-04T12:10:00Z,2024-03-04T12:10:01Z,-5,0
"""
    history = read(write(tmp_path, "a.csv", rows), user="ana")
    endings = [(it.played_at - NOON, it.ms_played, it.skipped) for it in history.plays.messages()]
    assert endings == [(0, 80_000, False), (600, None, True)]
    assert counts(history) == {"an event that is no play": 1}


def test_rockboxs_comment_is_no_header(tmp_path):
    log = "#TZ/UTC\n#ARTIST\t#ALBUM\t#TITLE\t#TRACKNUM\t#LENGTH\t#RATING\t#TIMESTAMP\n"
    log += f"Oda\t\tBrief\t1\t9\tS\t{NOON}\n"
    assert column(read(write(tmp_path, "r.log", log), user="ana"), "skipped") == [True]


def test_spotifys_offline_plays_take_their_true_start(tmp_path):
    row = {"ts": "2024-03-04T23:00:00Z", "ms_played": 60_000, "offline": True}
    row |= {"master_metadata_album_artist_name": "Oda", "master_metadata_track_name": "Brief"}
    rows = [row | {"offline_timestamp": it} for it in (NOON, (NOON + 60) * 1000, 1, None)]
    history = read(write(tmp_path, "s.json", json.dumps(rows)), user="ana")
    assert [it - NOON for it in column(history, "played_at")] == [0, 60, 39_540, 39_540]


def test_one_mbid_is_one_track_and_a_duet_is_its_first_artists(tmp_path):
    def listen(at, artist, title, **info):
        names = {"artist_name": artist, "track_name": title, "additional_info": info}
        return {"listened_at": NOON + at, "track_metadata": names}

    listens = [listen(at, "Oda", "Brief", recording_mbid=MBID) for at in (0, 500)]
    listens.append(listen(1000, "オダ", "手紙", recording_mbid=MBID))
    listens.append(listen(1500, "Oda & Heron", "Brief", artist_names=["Oda", "Heron"]))
    history = read(write(tmp_path, "l.jsonl", jsonl(*listens)), user="ana")
    assert len({track_id_of(*it[:3]) for it in history.plays.mentions}) == 1


SAVED = {"artistName": "Oda", "trackName": "Brief"}
ITUNES = {
    "Tracks": {
        "1": {"Name": "Brief", "Artist": "Oda", "Location": "file://localhost/C:/A%20B.m4a"},
        "2": {"Name": "Talk", "Artist": "Oda", "Podcast": True},
    },
    "Playlists": [
        {"Name": name, "Playlist Items": [{"Track ID": 1}, {"Track ID": 2}], **more}
        for name, more in (
            ("Rain", {}),
            ("All", {"Master": True}),
            ("Music", {"Distinguished Kind": 4}),
        )
    ],
}
XSPF = """<playlist xmlns="http://xspf.org/ns/0/"><trackList><track>
<location>file:///m/Oda%20-%20Brief.ogg</location></track></trackList></playlist>"""


@pytest.mark.parametrize(
    "content",
    [
        "Track Name,Artist Name(s),Added At,Genres\nBrief,Oda;Heron,2024-03-04T12:00:00Z,folk\n",
        'Track Name,Artist URI(s),Artist Name(s),Added At\nBrief,"a, b","Oda, Heron",\n',
        json.dumps({"playlists": [{"name": "Rain", "items": [{"track": SAVED}, {"track": None}]}]}),
        json.dumps(
            {
                "playlists": [
                    {
                        "name": "Rain",
                        "items": [{"localTrack": {"uri": "spotify:local:Oda::Brief:9"}}],
                    }
                ]
            }
        ),
        plistlib.dumps(ITUNES),
        XSPF,
    ],
)
def test_playlists_are_their_listeners_own(tmp_path, content):
    history = read(write(tmp_path, "Rain.txt", content), user="ana")
    assert (lists(history), len(history.plays)) == ({"ana/Rain": [("Oda", "Brief")]}, 0)


def test_saved_songs_are_a_playlist(tmp_path):
    saved = {"tracks": [{"artist": "Oda", "track": "Brief"}], "bannedTracks": []}
    assert lists(read(write(tmp_path, "y.json", json.dumps(saved)))) == {
        "Liked Songs": [("Oda", "Brief")]
    }


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("i.xml", plistlib.dumps(ITUNES), [("Oda", "Brief", "C:/A B.m4a")]),
        ("r.xspf", XSPF, [("Oda", "Brief", "/m/Oda - Brief.ogg")]),
        (
            "a.m3u",
            "#EXTM3U\r#EXTINF:9,A - B - Oda\r/Oda/X/01 A - B.m4a\r",
            [("Oda", "A - B", "A - B.m4a")],
        ),
        ("a.m3u", "#EXTM3U\n#EXTINF:9,Oda - Oda\n/Oda/X/01 Oda.m4a\n", [("Oda", "Oda", "Oda.m4a")]),
        (
            "n.m3u",
            "/Oda/X/09 A.ogg\n/Oda/X/10 B.ogg\n",
            [("Oda", "A", "A.ogg"), ("Oda", "B", "B.ogg")],
        ),
        ("n.m3u", "/Oda/X/99 Kites.ogg\n", [("Oda", "99 Kites", "Kites.ogg")]),
        ("w.m3u", "Oda\\X\\01 A.mp3\r\n", [("Oda", "A", "/Oda/X/01 A.mp3")]),
    ],
)
def test_libraries(tmp_path, name, content, expected):
    tracks = read(write(tmp_path, name, content), library=True).facts
    for track, (artist, title, ending) in zip(tracks, expected, strict=True):
        assert (track.artist, track.title, track.location[-len(ending) :]) == (
            artist,
            title,
            ending,
        )


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "artist,title,genre,Last Played\nOda,Brief,folk,today\n",
            "starts with 'artist,title,genre",
        ),
        (HEADER + "ana,1709553,Oda,Brief\n", "1970, and look like Unix seconds divided"),
        ("artist,title,date\nOda,Brief,1997\n", "look like years"),
        ("<plist><dict><key>Tracks</key>", "not valid XML"),
        ("<plist><array/></plist>", "no iTunes library"),
        (
            f'<!DOCTYPE p [<!-- //xspf.org/ns/ --><!ENTITY e0 "x">{ENTITIES}]><p>&e10;</p>',
            "not valid XML",
        ),
    ],
)
def test_what_could_only_be_guessed_is_refused(tmp_path, content, words):
    with pytest.raises(UnreadableFile, match=words):
        read(write(tmp_path, "file.txt", content), user="ana")
