"""A history that is read in pieces and sorted on disk is the history that is read at once."""

import gzip
import os
import random
import tempfile
from datetime import UTC, datetime

import polars as pl
import pytest

from benchmarks.formats import WRITERS
from replay.reading import ReadOptions, UnreadableFile, read_history, sorting, spill, stream_history
from replay.reading.formats import parquet, text
from state.facts.batch import Plays, messages_of
from tests.support.files import HEADER, NOON, NOW, jsonl, write, zipped
from tests.support.logs import random_messages

STRETCH = 16


def shrink(monkeypatch):
    monkeypatch.setattr(text, "PIECE_BYTES", 700)
    monkeypatch.setattr(parquet, "PIECE_ROWS", 25)
    monkeypatch.setattr(spill, "SMALL_BYTES", 100)
    monkeypatch.setattr(sorting, "HELD_BYTES", 3000)
    monkeypatch.setattr(sorting, "HELD_FACT_ROWS", 4)
    monkeypatch.setattr(sorting, "BLOCK_PLAYS", 5)
    monkeypatch.setattr(sorting, "STRETCH_PLAYS", STRETCH)


def at_once(path, options):
    history = read_history([path], options, NOW)
    messages = [*history.facts, *history.plays.messages()]
    return messages, len(history.plays), len(history.facts), history.left_out, history.notes


def in_pieces(path, options):
    with stream_history([path], options, NOW) as history:
        messages = [message for batch in history.batches(1000) for message in messages_of(batch)]
    return messages, history.play_count, history.facts.count, history.left_out, history.notes


@pytest.fixture
def both(monkeypatch):
    """What both ways of reading give, or their refusal."""

    def outcome(reader, path, options):
        try:
            return reader(path, ReadOptions(**options))
        except UnreadableFile as problem:
            return str(problem)

    def compare(path, **options):
        expected = outcome(at_once, path, options)
        shrink(monkeypatch)
        assert outcome(in_pieces, path, options) == expected
        return expected

    return compare


def plays(count=90, users="abc", step=60):
    """By listener, with many ties."""
    dice = random.Random(0)
    rows = [(dice.choice(users), NOON + step * dice.randrange(20), "Oda") for _ in range(count)]
    frame = pl.DataFrame(sorted(rows), ["user", "played_at", "artist"], orient="row")
    return frame.with_columns(title=pl.format("T{}", pl.int_range(count)))


def rows(at, count=60, user="ana"):
    return "".join(f"{user},{at},Oda,T{n}\n" for n in range(count))


@pytest.mark.parametrize("name", WRITERS)
def test_every_layout(tmp_path, both, name):
    WRITERS[name](plays(), tmp_path / name)
    assert both(tmp_path / name, user="me")[1] == 90


@pytest.mark.parametrize("step", [7, 60], ids=["seconds", "minutes"])
@pytest.mark.parametrize("backwards", [False, True])
def test_times_at_which_plays_ended(tmp_path, both, step, backwards):
    table = plays(200, "ab", step).rename({"played_at": "ended_at"}).with_columns(ms_played=9500)
    (table.reverse() if backwards else table).write_parquet(tmp_path / "a.parquet")
    assert both(tmp_path / "a.parquet")[1] == 200


def clock(at):
    return datetime.fromtimestamp(at, UTC).strftime("%d/%m/%Y %H:%M")


FALLING = "".join(rows(NOON - n, 2) for n in range(60))
RISING = "".join(rows(NOON + n, 2) for n in range(60))
ENDINGS = {
    "a date shows that days come first": (rows(clock(NOON)), rows(clock(NOON + 9 * 86400), 1)),
    "a date contradicts the others": (rows("13/03/2024 12:00"), rows("03/13/2024 12:00", 1)),
    "not day numbers": (rows(45355.5), rows(NOON, 1)),
    "milliseconds": (rows(5 * 10**11), rows(NOON, 70)),
    "ids that are not floats": (rows(NOON, user="7.0"), rows(NOON, 1)),
    "a user after all": (rows(NOON, user=""), rows(NOON, 1)),
    "not newest first": (FALLING, RISING),
    "newest first": (rows(NOON + 1) + rows(NOON + 2), FALLING),
    "lookalikes": (rows(NOON + 1), rows(NOON, 1, "ANA")),
}


@pytest.mark.parametrize("options", [{}, {"user": "me"}], ids=["", "--user"])
@pytest.mark.parametrize("case", ENDINGS)
def test_the_end_of_a_file_decides_how_its_start_is_read(tmp_path, both, case, options):
    outcome = both(write(tmp_path, "a.csv", HEADER + "".join(ENDINGS[case])), **options)
    assert isinstance(outcome, str) == ("contradicts" in case)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("stray", ["B", '"Tin" Roof', '"Open', '12" Mix'])
def test_records_and_their_lines_survive_any_cut(tmp_path, both, line_end, stray):
    dice = random.Random(1)
    titles = dice.choices(["A", "雨", '"Two\nlines"', '"a ""b""\n\nc"', "", "A\n", "x,y"], k=200)
    titles[100] = stray
    # To polars, these two letters are the start of a zlib stream.
    content = "\ufeff" + HEADER + "".join(f"x^,{NOON},Oda,{title}\n" for title in titles)
    assert both(write(tmp_path, "a.csv", content.replace("\n", line_end)))[1] > 100


@pytest.mark.parametrize("seed", range(3))
def test_messages_with_forgets_among_other_files(tmp_path, both, seed):
    messages = random_messages(seed, 150)
    write(tmp_path, "1.jsonl.gz", gzip.compress(jsonl(*messages[:100]).encode()))
    write(tmp_path, "2.csv", (HEADER + rows("never") + rows(NOON, 200)).encode() + b"\xff")
    write(tmp_path, "3.zip", zipped({"a.jsonl": jsonl(*messages[100:]) + "x^\n" * 400}))
    write(
        tmp_path, "4.csv", "playlist,track_id\n" + "".join(f"p{n % 3},t{n}\n" for n in range(200))
    )
    write(tmp_path, "5.jsonl", jsonl(*[{"colour": "red"}] * 100))
    *_, notes = both(tmp_path)
    assert "2.csv:262 is not UTF-8" in notes[0]
    assert "5.jsonl" in notes[1]


def test_batches_are_bounded_and_hold_only_their_own_names(tmp_path, monkeypatch):
    shrink(monkeypatch)
    plays(200, "abcdefghijklmnopqrstuvwxyz").write_parquet(tmp_path / "a.parquet")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with stream_history([tmp_path / "a.parquet"], ReadOptions(), NOW) as history:
        assert not list(scratch.iterdir())
        batches = [part for (part,) in history.batches(1000) if isinstance(part, Plays)]
    assert [len(part) for part in batches] == [STRETCH] * 12 + [8]
    for part in batches:
        assert len(part.mentions) == len(part)
        assert sorted(part.users) == sorted({play.user for play in part.messages()})


def test_only_a_large_import_needs_the_temporary_folder(tmp_path, monkeypatch):
    path = write(tmp_path, "a.zip", zipped({"a.csv": HEADER + rows(NOON)}))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    assert in_pieces(path, ReadOptions())[1] == 60
    shrink(monkeypatch)
    for large in (path, write(tmp_path, "a.csv", HEADER + rows(NOON))):
        with pytest.raises(UnreadableFile, match=r"temporary file in .*gone.*TMPDIR"):
            in_pieces(large, ReadOptions())


def test_a_pipe(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, (HEADER + rows(NOON)).encode())
    os.close(writing)
    assert in_pieces(f"/dev/fd/{reading}", ReadOptions())[1] == 60
    os.close(reading)
