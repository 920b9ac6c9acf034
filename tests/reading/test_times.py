import time
from datetime import datetime

import polars as pl
import pytest

from replay.reading import UnreadableFile
from tests.support.files import NOON, NOW, column, counts, read, write


def times_file(folder, *times):
    rows = "".join(f"ana;{at};t{n}\n" for n, at in enumerate(times))
    return write(folder, "a.csv", f"user;played_at;track_id\n{rows}")


def test_spellings_of_one_moment(tmp_path):
    spellings = [
        *(NOON, f"{NOON}.9", NOON * 10**3, NOON * 10**6, NOON * 10**9, "1.7095536E+09"),
        *("2024-03-04T12:00:00Z", "2024-03-04 12:00", "2024-03-04T12:00:00.250", "2024/3/4 12:00"),
        *("2024-03-04T17:30:00+05:30", "2024-03-04 07:00:00 -0500", "2024-03-04 13:00:00+01"),
        *("2024-03-04 12:00:00 UTC", "04 Mar 2024, 12:00", "March 4th, 2024 at 12:00pm"),
        *("Mon, 04 Mar 2024 12:00:00 GMT", "4-Mar-24 12:00"),
    ]
    history = read(times_file(tmp_path, *spellings))
    assert not history.left_out
    assert column(history, "played_at") == [NOON] * len(spellings)


def test_a_date_that_could_be_either_way_round_is_refused_until_told(tmp_path):
    path = times_file(tmp_path, "04/03/2024 12:00")
    with pytest.raises(UnreadableFile, match=r"a.csv:2.*04/03/2024.*--day-first or --month-first"):
        read(path)
    assert column(read(path, day_first=True), "played_at") == [NOON]
    assert column(read(path, day_first=False), "played_at") == [NOON + 30 * 86400]


@pytest.mark.parametrize(
    "pair", [("4.3.24 12:00", "13.3.24 12:00"), ("3/4/2024 12:00 PM", "3/13/2024 12:00 PM")]
)
def test_other_dates_of_the_file_settle_the_order(tmp_path, pair):
    assert column(read(times_file(tmp_path, *pair)), "played_at") == [NOON, NOON + 9 * 86400]


def test_date_and_time_in_two_columns(tmp_path):
    path = write(tmp_path, "a.csv", "user,date,time,track_id\nana,2024-03-04,12:00,t\n")
    assert column(read(path), "played_at") == [NOON]


def test_a_time_with_no_zone_ignores_the_machines(tmp_path, monkeypatch):
    path = times_file(tmp_path, "2024-03-04 12:00:00", "2024-03-04T12:00:00Z")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/Lima")
        time.tzset()
        history = read(path)
    time.tzset()
    assert column(history, "played_at") == [NOON, NOON]
    assert column(read(path, timezone="Europe/Oslo"), "played_at") == [NOON - 3600, NOON]
    with pytest.raises(UnreadableFile, match="unknown time zone"):
        read(path, timezone="Mars/Olympus")


def test_no_play_is_lost_when_the_clocks_change(tmp_path):
    path = times_file(tmp_path, "2024-03-31 02:30", "2024-10-27 02:30")
    history = read(path, timezone="Europe/Oslo")
    assert column(history, "played_at") == [1_711_848_600, 1_729_989_000]


def test_parquet_datetimes(tmp_path):
    plays = pl.DataFrame({"user": "ana", "played_at": [datetime(2024, 3, 4, 12)], "track_id": "t"})
    plays.write_parquet(tmp_path / "a.parquet")
    zoned = plays.with_columns(pl.col("played_at").dt.replace_time_zone("Asia/Tokyo"))
    zoned.write_parquet(tmp_path / "b.parquet")
    history = read(tmp_path, timezone="Europe/Oslo")
    assert column(history, "played_at") == [NOON - 9 * 3600, NOON - 3600]


def test_impossible_times_are_left_out_and_tiny_ones_kept(tmp_path):
    year_9999 = 253_402_300_799
    history = read(times_file(tmp_path, 1, 2, NOW + 3600, NOW + 3601, year_9999, "inf", -5, "soon"))
    assert column(history, "played_at") == [1, 2, NOW + 3600]
    assert counts(history) == {
        "the time is over 60 minutes in the future": 3,
        "the time is before 1970": 1,
        "the time is not a date with a time of day, or a Unix time": 1,
    }


def test_a_spreadsheets_day_numbers_are_not_taken_for_1970(tmp_path):
    with pytest.raises(UnreadableFile, match="day numbers"):
        read(times_file(tmp_path, 45355.5, 45355.51))
