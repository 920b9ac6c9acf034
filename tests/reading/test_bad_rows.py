import json

import pytest

from replay.reading import UnreadableFile
from tests.support.files import HEADER, NOON, column, counts, jsonl, read, write

ROWS = f'ana,{NOON},"Pike, Jr",A\nana,{NOON + 200},Oda,B\n'
PLAY = {"user": "ana", "played_at": NOON, "artist": "Oda", "title": "A"}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
        (HEADER + ROWS).replace("\n", "\r"),
        HEADER + ROWS.replace("\n", "\r"),
        f'My 12" plays\n\n{HEADER}\n{ROWS}  \n,,,\n',
        f"sep=;\nUser ;Played At;ARTIST;Title;\n ana ;{NOON};Pike, Jr;A;\nana;{NOON + 200};Oda;B;",
        f'title, artist, played_at, user\nA, "Pike, Jr", {NOON}, ana\nB, Oda, {NOON + 200}, ana\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    history = read(write(tmp_path, "a.csv", text))
    assert (history.plays.users, column(history, "artist")) == (["ana"], ["Pike, Jr", "Oda"])
    assert not history.left_out


def test_bad_rows_are_counted_with_their_lines(tmp_path):
    rows = [f'ana,{NOON},Oda,"Two\nlines"', "", f",{NOON},Oda,A", f"ana,{NOON},Pike, Jr,A"]
    rows += [f"ana,{NOON},Oda,{'x' * 1025}", *[f"ana,{NOON},Oda, "] * 7]
    history = read(write(tmp_path, "a.csv", HEADER + "\n".join(rows)))
    assert column(history, "title") == ["Two\nlines"]
    assert {
        reason: (rows.count, [int(place.rpartition(":")[2]) for place in rows.places])
        for reason, rows in history.left_out.items()
    } == {
        "no user": (1, [5]),
        "more fields than the table has columns": (1, [6]),
        "title is over 1,024 characters": (1, [7]),
        "no track_id, or artist and title": (7, [8, 9, 10, 11, 12]),
    }


@pytest.mark.parametrize(
    "titles",
    [['12" Mix', "B", "C"], ['"Open', "B", 'Shut"'], ['"Open', "B", "C"], ['"Tin" Roof', "B", "C"]],
)
def test_a_stray_quote_swallows_no_row(tmp_path, titles):
    rows = "".join(f"ana,{NOON},Oda,{title}\n" for title in titles)
    assert column(read(write(tmp_path, "a.csv", HEADER + rows)), "title") == titles


def test_quotes_that_never_close_lose_no_row(tmp_path):
    history = read(write(tmp_path, "a.csv", HEADER + f'ana,{NOON},Oda","B\n' * 20_000))
    assert (column(history, "title"), counts(history)) == (['"B'] * 20_000, {})


def test_a_thousands_point_does_not_turn_a_listen_into_a_skip(tmp_path):
    text = f"user;played_at;track_id;ms_played\na;{NOON};t;180.000\na;{NOON};u;180000.0\n"
    history = read(write(tmp_path, "a.csv", text))
    assert column(history, "ms_played") == [180_000]
    assert counts(history) == {"ms_played may have a thousands separator: write 180000": 1}


def test_broken_json_lines_leave_the_rest(tmp_path):
    deep = '{"x":' + "[" * 200_000 + "]" * 200_000 + "}"
    huge = json.dumps(PLAY | {"x": "y" * 1_000_000})
    lines = ['{"user": "cut', "[1]", deep, huge, json.dumps(PLAY | {"artist": ["Oda"]}), ""]
    good = jsonl(PLAY | {"title": "[untitled]"}, PLAY)
    history = read(write(tmp_path, "a.jsonl", "\n".join(lines) + "\n" + good + '{"us'))
    assert column(history, "title") == ["[untitled]", "A"]
    assert counts(history) == {
        "not a JSON object": 4,
        "over 1,000,000 bytes": 1,
        "artist is a list or an object, not text": 1,
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no usable rows"),
        ("[]", "no usable rows"),
        (f"{HEADER}ana,never,Oda,A\n", "no usable rows.*the time is not.*:2"),
        (f"{HEADER}ana,{NOON},Zoë,A\n".encode("latin-1"), ":2 is not UTF-8"),
        (json.dumps([PLAY])[:-1], "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        (b"PAR1 and no more", "damaged Parquet"),
        ("name,colour\nana,red\n", "no known layout.*name,colour"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_an_unusable_file_says_why(tmp_path, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(write(tmp_path, "a.json" if content == "[]" else "a", content))
