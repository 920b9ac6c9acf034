import json

import polars as pl
import pytest

from benchmarks.formats import WRITERS
from replay.reading import UnreadableFile
from tests.support.files import HEADER, NOON, column, counts, jsonl, read, spotify_basic, write

PLAYS = pl.DataFrame(
    [
        ("ana", NOON, "Pike, The Younger", '"Tin" Roof'),
        ("ana", NOON + 240, "Reed & Rush", "2001"),
        ("ana", NOON + 480, "#1 Ørsted", '12" of snow; 雨'),
        ("ana", NOON + 720, "NA", "null"),
    ],
    ["user", "played_at", "artist", "title"],
    orient="row",
)


@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_gives_the_same_plays_whatever_the_file_is_called(tmp_path, name):
    WRITERS[name](PLAYS, tmp_path / "file")
    history = read(tmp_path / "file", user="ana")
    for field in ("user", "artist", "title"):
        assert column(history, field) == PLAYS[field].to_list()
    error = pl.Series(column(history, "played_at")) - PLAYS["played_at"]
    assert error.abs().max() == (30 if name == "spotify-basic.json" else 0)
    assert set(column(history, "track_id")) == {None}
    assert not history.left_out


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("spotify-extended.zip", "spotify-extended"),
        ("spotify-basic.json", "spotify-basic"),
        ("lastfm-uts.csv", "lastfm-uts"),
        ("lastfm-to-csv.csv", "lastfm-to-csv"),
        ("lastfmstats.json", "lastfmstats"),
        ("listenbrainz.jsonl", "listenbrainz-export"),
        ("scrobbler.log", "scrobbler-log"),
        ("lastfm-1k.tsv", "lastfm-1k"),
        ("plays.csv", None),
    ],
)
def test_each_export_is_claimed_by_its_own_layout(tmp_path, name, source):
    WRITERS[name](PLAYS, tmp_path / "file")
    assert column(read(tmp_path / "file", user="ana"), "source")[-1] == source


def test_spotify_extended(tmp_path):
    song = {
        "ts": "2024-03-04T12:00:20Z",
        "ms_played": 20_000,
        "ip_addr": "192.0.2.9",
        "master_metadata_track_name": "Brief",
        "master_metadata_album_artist_name": "Oda",
        "master_metadata_album_album_name": "Shorts",
        "spotify_track_uri": "spotify:track:abc",
        "reason_end": "trackdone",
    }
    rows = [
        song,
        song
        | {"ts": "2024-03-04T12:10:20Z", "reason_end": "fwdbtn", "skipped": True, "shuffle": True},
        song | {"master_metadata_track_name": None, "episode_name": "Talk"},
        song | {"incognito_mode": True},
    ]
    history = read(write(tmp_path, "endsong_0.json", json.dumps(rows)), user="ana")
    finished, skipped = history.plays.messages()
    assert (finished.played_at, finished.duration_ms, finished.album) == (NOON, 20_000, "Shorts")
    assert (finished.track_id, finished.uri) == (None, "spotify:track:abc")
    assert (skipped.played_at, skipped.duration_ms, skipped.skipped) == (NOON + 600, 20_000, True)
    assert column(history, "shuffle") == [None, True]
    assert counts(history) == {"a podcast or an audiobook": 1, "played in a private session": 1}
    assert "192.0.2" not in repr(history)


def test_times_to_the_minute_keep_the_order_of_the_rows(tmp_path):
    lengths = [200_000, 1000, 40_000, 2000, 900, 800, 700]
    rows = [("2024-03-04 12:04", f"T{n}", ms) for n, ms in enumerate(lengths)]
    history = read(write(tmp_path, "a.json", spotify_basic(*rows)), user="ana")
    assert column(history, "title") == [row[1] for row in rows]
    times = column(history, "played_at")
    assert times[0] == NOON + 40
    assert len(set(times)) == len(times)


def test_a_newest_first_file_is_reversed_so_that_ties_are_in_the_order_played(tmp_path):
    text = "Oda,,C,04 Mar 2024 12:05\nOda,,B,04 Mar 2024 12:00\nOda,,A,04 Mar 2024 12:00\nOda,,D,\n"
    path = write(tmp_path, "a.csv", text)
    history = read(path, user="ana")
    assert column(history, "title") == ["A", "B", "C"]
    assert history.left_out["no time"].places == [f"{path}:4"]


@pytest.mark.parametrize(
    ("remarks", "zone", "shift", "noted"),
    [
        ("#AUDIOSCROBBLER/1.1\n#TZ/UTC\n", "Asia/Tokyo", 0, False),
        ("#AUDIOSCROBBLER/1.1\n#TZ/UNKNOWN\n", "Asia/Tokyo", -9 * 3600, True),
        ("#AUDIOSCROBBLER/1.1\n#TZ/UNKNOWN\n", None, 0, True),
        ("", None, 0, False),
    ],
)
def test_scrobbler_log(tmp_path, remarks, zone, shift, noted):
    text = f"{remarks}#1 Oda\t\tA\t1\t20\tL\t{NOON}\t\nOda\t\tB\t2\t200\tS\t{NOON + 20}\t\n"
    history = read(write(tmp_path, ".scrobbler.log", text), user="ana", timezone=zone)
    assert column(history, "played_at") == [NOON + shift, NOON + shift + 20]
    assert column(history, "skipped") == [False, True]
    assert column(history, "duration_ms") == [20_000, 200_000]
    assert any("local time" in note for note in history.notes) == noted


def test_listenbrainz_as_an_array_with_odd_details(tmp_path):
    details = [{"duration": 200, "recording_mbid": "m1"}, {"duration_ms": "long"}, None, []]
    names = {"artist_name": "Oda", "track_name": "A"}
    listens = [
        {
            "listened_at": NOON + n,
            "user_name": "ana",
            "track_metadata": names | {"additional_info": d},
        }
        for n, d in enumerate(details)
    ]
    history = read(write(tmp_path, "a.json", json.dumps(listens, indent=1)))
    assert column(history, "duration_ms") == [200_000, None, None, None]
    assert column(history, "uri") == ["m1", None, None, None]


def test_research_log(tmp_path):
    text = f"UserId\tSessionId\tItemId\tTime\tArtistId\n1\t8\t007\t{NOON}.5\t3\n"
    (play,) = read(write(tmp_path, "a.tsv", text)).plays.messages()
    assert (play.user, play.session, play.track_id, play.artist) == ("1", "8", "007", "3")
    assert (play.played_at, play.source) == (NOON, None)


def test_numbers_and_text_are_one_id(tmp_path):
    play = {"user": 1, "played_at": NOON, "track_id": 7}
    pl.DataFrame([play]).cast({"track_id": pl.Float64}).write_parquet(tmp_path / "a.parquet")
    write(tmp_path, "b.jsonl", jsonl(play, play | {"track_id": "7"}))
    write(tmp_path, "c.csv", f"user,played_at,track_id\n1.0,{NOON},7.0\n")
    history = read(tmp_path)
    assert (len(history.plays), history.plays.users) == (4, ["1"])
    assert history.plays.mentions == [("7", None, None, None, None)]


def test_a_mapping_names_columns_or_numbers_them(tmp_path):
    named = write(tmp_path, "a.csv", f"who,When,title,what\nana,{NOON},Dr,t1\n")
    with pytest.raises(UnreadableFile, match="--columns"):
        read(named)
    mapping = {"user": "who", "played_at": "when", "track_id": "what"}
    assert column(read(named, columns=mapping), "track_id") == ["t1"]
    with pytest.raises(UnreadableFile, match="'bnad', which no file has"):
        read(named, columns=mapping | {"artist": "bnad"})
    with pytest.raises(UnreadableFile, match="'who' is none of user"):
        read(named, columns={"who": "user"})
    bare = write(tmp_path, "b.csv", f"t1;x;ana;{NOON}\n")
    history = read(bare, columns={"track_id": "1", "user": "3", "played_at": "4"})
    assert column(history, "user") == ["ana"]


def test_user_is_required_overrides_one_name_and_never_merges_several(tmp_path):
    with pytest.raises(UnreadableFile, match="--user"):
        read(write(tmp_path, "a.csv", f"played_at,track_id\n{NOON},t\n"))
    one = f"{HEADER}ana,{NOON},Oda,A\n"
    assert column(read(write(tmp_path, "b.csv", one), user="me"), "user") == ["me"]
    history = read(write(tmp_path, "c.csv", f"{one}ANA,{NOON},Oda,A\n"), user="me")
    assert column(history, "user") == ["ana", "ANA"]
    assert "several users" in history.notes[0]
    assert "look alike" in history.notes[1]
