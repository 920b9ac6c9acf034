import bz2
import gzip
import lzma
import shutil

import polars as pl
import pytest

from replay.reading import ReadOptions, UnreadableFile, archives, contents, read_history
from tests.support.files import HEADER, NOON, NOW, column, read, write, zipped

EARLY, LATE = (f"{HEADER}ana,{NOON + 200 * n},Oda,{title}\n" for n, title in enumerate("AB"))


@pytest.mark.parametrize("module", [gzip, bz2, lzma, archives.zstd])
def test_compressed_files(tmp_path, module):
    assert column(read(write(tmp_path, "a", module.compress(EARLY.encode()))), "title") == ["A"]


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar"])
def test_an_export_among_other_files_in_any_order(tmp_path, kind):
    path = tmp_path / "export"
    write(path, "1.csv", LATE)
    write(path, "deeper/2.zip", zipped({"../2.csv.gz": gzip.compress(EARLY.encode())}))
    write(path, "Userdata.json", '{"email": "ana@example.org"}')
    write(path, "ReadMe.pdf", b"%PDF\xff")
    write(path, "__MACOSX/._1.csv", b"\0\xff")
    if kind != "folder":
        path = shutil.make_archive(str(path), kind, path)
    heard = []
    history = read_history([path], ReadOptions(), NOW, lambda *progress: heard.append(progress))
    assert column(history, "title") == ["A", "B"]
    (note,) = history.notes
    assert "Userdata.json" in note
    assert heard == sorted(heard)
    assert heard[-1][0] == heard[-1][1]


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)}) if depth else EARLY


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({}), "no usable rows"),
        (zipped({"Follow.json": '{"followers": 3}'}), "no usable rows.*Follow.json"),
        (zipped({"a.csv": EARLY})[:-30], "cannot unpack"),
        (gzip.compress(EARLY.encode())[:-10], "cannot unpack"),
        (nested(6), "limit of 4"),
        (zipped({"a.csv": bytes(3_000_000)}), "unpacks past the limit"),
        (zipped({"a.gz": gzip.compress(bytes(3_000_000))}), "unpacks past the limit"),
        (zipped({f"{n}.csv": EARLY for n in range(11)}), "more files than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_archives_that_are_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(archives, "FREE_BYTES", 2**20)
    monkeypatch.setattr(archives, "MEMBERS", 10)
    with pytest.raises(UnreadableFile, match=cause):
        read(write(tmp_path, "a.zip", content))


def test_small_files_that_stand_for_huge_tables_are_refused(tmp_path):
    with pytest.raises(UnreadableFile, match="empty cells"):
        read(write(tmp_path, "a.csv", EARLY + "\n" * 8_000_000))
    rows = pl.select(user=pl.repeat(1, 9_000_000, dtype=pl.Int8), played_at=True, track_id=True)
    rows.write_parquet(tmp_path / "a.parquet", row_group_size=len(rows), statistics=False)
    with pytest.raises(UnreadableFile, match="past the limit"):
        read(tmp_path / "a.parquet")


def test_a_zip_with_no_plays_is_an_error_even_beside_a_good_file(tmp_path):
    with pytest.raises(UnreadableFile, match=r"no usable rows in .*b\.zip"):
        read(write(tmp_path, "a.csv", EARLY), write(tmp_path, "b.zip", zipped({"b.csv": HEADER})))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UnreadableFile, match=r"cannot read .*gone\.csv: No such file"):
        read(tmp_path / "gone.csv")


def test_files_that_are_read_at_once_give_what_they_give_in_turn(tmp_path, monkeypatch):
    files = {
        f"{n}.csv": (LATE if n % 2 else EARLY).replace("A", f"A{n}") + "x,y\n" for n in range(9)
    }
    path = write(tmp_path, "a.zip", zipped(files))
    at_once = read(path)
    monkeypatch.setattr(contents, "_LITTLE_BYTES", 0)
    in_turn = read(path)
    assert len(at_once.plays) == 9
    assert list(at_once.plays.messages()) == list(in_turn.plays.messages())
    assert at_once.left_out == in_turn.left_out != {}


def test_of_two_refusals_in_an_archive_the_earlier_is_given(tmp_path):
    files = {"1.csv": "played_at,artist,title\n1600000000,Low,Words\n", "2.zip": nested(6)}
    with pytest.raises(UnreadableFile, match=r"1\.csv names no user"):
        read_history([write(tmp_path, "a.zip", zipped(files))], ReadOptions(), NOW)
