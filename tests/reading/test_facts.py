import polars as pl

from tests.support.files import HEADER, NOON, column, counts, jsonl, read, write
from topics import limits
from topics.messages import Follow, Forget, Tagging, Track


def test_playlists_keep_their_order_and_their_owners(tmp_path):
    text = "playlist,user,position,track_id\nmix,ana,10,c\nrun,ben,1,x\nmix,ben,1,y\nmix,ana,2,b\n"
    lists = read(write(tmp_path, "a.csv", text)).facts
    assert {(p.id, p.user): [track.track_id for track in p.tracks] for p in lists} == {
        ("ana/mix", "ana"): ["b", "c"],
        ("ben/mix", "ben"): ["y"],
        ("run", "ben"): ["x"],
    }


def test_a_playlist_is_cut_at_the_limit(tmp_path):
    rows = pl.DataFrame({"playlist": 1, "track_id": range(limits.PLAYLIST_TRACKS + 3)})
    rows.write_parquet(tmp_path / "a.parquet")
    history = read(tmp_path)
    assert len(history.facts[0].tracks) == limits.PLAYLIST_TRACKS
    assert counts(history) == {"past a playlist's limit of 10,000 tracks": 3}


def test_tags_by_artist_or_track_with_all_spellings_in_one_message(tmp_path):
    write(tmp_path, "a.csv", "artist,tag,count\nOda,folk,2\nODA,folk,3\noda,calm,\nOda,,1\n")
    write(tmp_path, "b.tsv", "track_id\ttags\n7\tloud; live\n")
    history = read(tmp_path)
    assert history.facts == [
        Tagging(artist="Oda", tags={"folk": 5, "calm": 1}),
        Tagging(track_id="7", tags={"loud": 1, "live": 1}),
    ]
    assert counts(history) == {"no tag": 1}


def test_follows(tmp_path):
    history = read(write(tmp_path, "a.csv", "userID,friendID\n1,2\n3,3\n4,\n"))
    assert history.facts == [Follow(user="1", friend="2")]
    assert counts(history) == {"no user or no friend": 1, "friend must be another user": 1}


def test_a_library_from_a_table(tmp_path):
    text = "Artist,Title,Genre,Path,Available\nOda,A,folk; calm,/m/a.flac,no\n"
    assert read(write(tmp_path, "a.csv", text), library=True).facts == [
        Track(artist="Oda", title="A", tags=["folk", "calm"], location="/m/a.flac", available=False)
    ]


def test_a_library_keeps_a_track_whose_number_or_date_is_unreadable(tmp_path):
    rows = ["a,1,03,1999", "b,2/2,3 of 12,2024-03-01", "c,,A1,soon", "d,1.0,,1709553600"]
    text = "\n".join(["track_id,Disc Number,Track Number,Release Date", *rows])
    history = read(write(tmp_path, "a.csv", text), library=True)
    assert [(it.disc, it.number, it.released) for it in history.facts] == [
        (1, 3, "1999"),
        (2, 3, "2024-03-01"),
        (None, None, None),
        (1, None, "2024-03-04"),
    ]
    assert [it.split()[1] for it in history.notes] == ["number", "released"]


def test_an_m3u_is_a_library_or_else_a_playlist(tmp_path):
    lines = ["#EXTM3U", "#EXTINF:200,Pike, Jr - A - Live", "#EXTALB:X", "", "a.flac"]
    lines += ["/m/Oda/Shorts/02 B.mp3", r"C:\m\50 Reeds - C.mp3", "http://radio.example/a/b"]
    path = write(tmp_path, "mine.m3u", "\r\n".join(lines))
    history = read(path, library=True)
    assert [(track.artist, track.title, track.location) for track in history.facts] == [
        ("Pike, Jr", "A - Live", f"{tmp_path}/a.flac"),
        ("Oda", "B", "/m/Oda/Shorts/02 B.mp3"),
        ("50 Reeds", "C", r"C:\m\50 Reeds - C.mp3"),
    ]
    assert counts(history) == {"no track_id, or artist and title": 1}
    (playlist,) = read(path, user="ana").facts
    assert (playlist.id, playlist.user, len(playlist.tracks)) == ("mine", "ana", 3)


def test_an_m3u_library_has_the_albums_of_its_folders(tmp_path):
    paths = ["Oda/Shorts/02 A.mp3", r"m\Oda\Longs\CD 2\10 - B.mp3", "Oda/Longs/1-03 C.m4a"]
    paths += ["Music/Mix/04 Oda - D.mp3", "Oda/Singles/E.mp3"]
    tracks = read(write(tmp_path, "a.m3u", "\n".join(paths)), library=True).facts
    assert [(it.artist, it.album, it.disc, it.number) for it in tracks] == [
        ("Oda", "Shorts", None, 2),
        ("Oda", "Longs", 2, 10),
        ("Oda", "Longs", 1, 3),
        *[("Oda", None, None, None)] * 2,
    ]


def test_a_forget_erases_only_the_plays_before_it(tmp_path):
    play = {"user": "ana", "played_at": NOON, "artist": "Oda"}
    write(tmp_path, "1.csv", f"{HEADER}ana,{NOON},Oda,Gone\nben,{NOON},Oda,Kept\n")
    forget, misspelt = {"type": "forget", "user": "ana"}, {"type": "forgot", "user": "ben"}
    messages = jsonl(play | {"title": "Gone"}, forget, play | {"title": "New"}, misspelt)
    write(tmp_path, "2.jsonl", messages)
    history = read(tmp_path)
    assert (column(history, "title"), history.facts) == (["Kept", "New"], [Forget(user="ana")])
    assert "type must be one of" in next(iter(history.left_out))


def test_batches_hold_everything_once_with_facts_first(tmp_path):
    write(tmp_path, "a.csv", HEADER + "".join(f"ana,{NOON + n},Oda,T{n}\n" for n in range(5)))
    write(tmp_path, "b.csv", "user,friend\na,b\na,c\na,d\n")
    history = read(tmp_path)
    batches = list(history.batches(2))
    assert batches[:2] == [history.facts[:2], history.facts[2:]]
    plays = [play for (part,) in batches[2:] for play in part.messages()]
    assert (len(batches), plays) == (5, list(history.plays.messages()))
