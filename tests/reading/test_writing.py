import csv
import io

import pytest

from replay.writing import json_lines, to_csv, to_m3u, write_export
from tests.support.files import NOON, NOW, read, write
from topics.errors import SegueError
from topics.requests import Recommendation
from topics.validation import check_message

PLAYS = [
    *({"user": "ben", "played_at": NOON + n, "track_id": f"t{n % 7}"} for n in range(500)),
    {
        "user": " ana ",
        "played_at": NOON + 500,
        "artist": '=1+"',
        "title": "a\n\u2028[b",
        "album": "",
    },
    {"user": "7.0", "played_at": NOON + 500, "track_id": " 07", "uri": "u", "session": "s"},
    {"user": "ben", "played_at": NOON + 501, "track_id": "t", "ms_played": 0, "duration_ms": 9},
    {"user": "ben", "played_at": NOON + 502, "track_id": "t", "skipped": False, "autoplay": True},
    {"user": "ben", "played_at": NOON + 503, "track_id": "t", "source": "radio"},
]
FACTS = [
    {"type": "forget", "user": "cleo"},
    {"type": "track", "track_id": "t", "tags": {"folk": 2}, "regions": ["NO"], "available": False},
    {"type": "tags", "artist": "Oda", "tags": ["calm"]},
    {"type": "playlist", "id": "p", "tracks": ["t", {"artist": "Oda", "title": "A"}]},
    {"type": "follow", "user": "ben", "friend": "cleo"},
    {"type": "unfollow", "user": "ben", "friend": "cleo"},
    {"type": "love", "user": "ben", "artist": "Oda"},
    {"type": "unmark", "user": "ben", "track_id": "t"},
    {"type": "track", "track_id": "u", "disc": 2, "number": 3, "released": 1999},
    {"type": "playing_now", "user": "ben", "track_id": "t", "played_at": NOON + 900},
]


@pytest.mark.parametrize(
    ("name", "plays", "facts"),
    [
        ("a.jsonl", PLAYS, FACTS),
        ("a.jsonl.gz", PLAYS[:1], []),
        ("a", [], FACTS),
        ("a", [], FACTS[:1]),
    ],
)
def test_an_export_reads_back_as_it_was(tmp_path, name, plays, facts):
    plays, facts = ([check_message(m, NOW) for m in messages] for messages in (plays, facts))
    assert write_export(tmp_path / name, json_lines(plays + facts)) == len(plays + facts)
    history = read(tmp_path / name)
    assert (list(history.plays.messages()), history.facts) == (plays, facts)
    assert (tmp_path / name).stat().st_mode & 0o077 == 0


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def blocks():
        yield b"{}\n"
        raise OSError(28, "No space left on device")

    path = write(tmp_path, "a.jsonl", "old")
    with pytest.raises(SegueError, match="No space left"):
        write_export(path, blocks())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_no_name_adds_an_entry_to_an_m3u(tmp_path):
    tracks = [
        Recommendation(1, "a", "Oda", "A\n/etc/passwd", location="/m/a.flac"),
        Recommendation(1, "b", "Oda", "B", location="/m/b\r\n/m/c"),
        Recommendation(1, "c", "Oda", "C", location="#1.mp3"),
        Recommendation(1, "d", "Oda", "D", uri="spotify:track:d"),
        Recommendation(1, "e", None, None, uri="an-mbid"),
    ]
    library = read(write(tmp_path, "a.m3u", to_m3u(tracks)), library=True).facts
    assert [(track.title, track.location) for track in library] == [
        ("A /etc/passwd", "/m/a.flac"),
        ("C", f"{tmp_path}/./#1.mp3"),
    ]


def test_a_spreadsheet_finds_no_formula_in_a_list():
    track = Recommendation(-0.5, "@id", "+44", ' =HYPERLINK("x")', "a,\nb", reasons=["-1", "2"])
    (row,) = csv.DictReader(io.StringIO(to_csv([track])))
    assert list(row.values()) == [
        *("1", "'@id", "'+44", '\' =HYPERLINK("x")', "a,\nb", "", "", "-0.5", "'-1; 2")
    ]
