"""Python's own values, as a researcher has them."""

import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamer import Recommender
from tests.support.engines import NOW, START
from topics.errors import InvalidMessage, InvalidRequest

PLAYS = [
    {"user": 7, "played_at": START, "track_id": 1, "artist": "Oda", "ms_played": 900},
    {"user": 7, "played_at": START + 200, "track_id": 2, "skipped": False},
]


def digest_of(messages):
    with Recommender() as recommender:
        assert recommender.add(messages).plays == len(PLAYS)
        return recommender.stats(digest=True).digest


def with_times(frame, unit="ns"):
    return frame.assign(played_at=pd.to_datetime(frame["played_at"], unit="s").dt.as_unit(unit))


FRAME = pd.DataFrame(PLAYS)
ZONED = with_times(FRAME).set_index("played_at").tz_localize("UTC").tz_convert("Asia/Tokyo")


@pytest.mark.parametrize(
    "given",
    [
        pl.DataFrame(PLAYS),
        pl.LazyFrame(PLAYS).with_columns(pl.from_epoch("played_at")),
        FRAME,
        FRAME.convert_dtypes()[::-1],
        FRAME.astype({"artist": "category", "user": "category", "track_id": float}),
        FRAME.rename(columns={"user": "User ID", "played_at": "timestamp"}),
        with_times(FRAME, "s").assign(ms_played=pd.to_timedelta(FRAME["ms_played"], "ms")),
        ZONED,
        [{key: np.array([value])[0] for key, value in it.items()} for it in PLAYS],
        [it | {"played_at": datetime.fromtimestamp(it["played_at"], UTC)} for it in PLAYS],
        [it | {"played_at": pd.Timestamp(it["played_at"], unit="s", tz="EST")} for it in PLAYS],
        [it | {"played_at": np.datetime64(it["played_at"] * 10**9, "ns")} for it in PLAYS],
    ],
)
def test_frames_datetimes_and_numpy_values_are_as_plain_dicts(given):
    assert digest_of(given) == digest_of(PLAYS)


def test_a_bad_row_stores_nothing_unless_the_frame_is_imported():
    bad = FRAME.assign(user=[7, None])
    with Recommender() as recommender:
        for given, cause in (
            (bad, r"no user: 1 \(the frame row 2\)"),
            (FRAME[["user"]], "no known layout"),
            (PLAYS[0] | {"played_at": datetime(2020, 1, 1)}, "no time zone"),
            (PLAYS[0] | {"user": b"ana"}, "bytes"),
            (PLAYS[0] | {"user": object()}, "object"),
        ):
            with pytest.raises(InvalidMessage, match=cause):
                recommender.add(given)
        assert recommender.add(FRAME[:0]).plays == recommender.stats().plays == 0
        assert recommender.import_files(bad).plays == 1


def test_many_requests_are_answered_in_order():
    requests = [{"user": np.int64(7), "at": NOW}, {"candidates": np.array([2]), "at": NOW, "id": 1}]
    with Recommender() as recommender:
        recommender.add(PLAYS)
        replies = recommender.recommend_many(iter(requests))
        assert replies == [recommender.recommend(**it) for it in requests]
        assert [it.track_id for it in replies[1].tracks] == ["2"]
        with pytest.raises(InvalidRequest, match="request 2: n must be"):
            recommender.recommend_many([*requests, {"n": 0}])


def test_pandas_is_not_needed():
    program = (
        "import sys, streamer.recommender, replay.evaluation.run; exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
