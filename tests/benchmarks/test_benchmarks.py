import json
import subprocess
import sys

import polars as pl
import pytest

from benchmarks import serenade
from benchmarks.enlarging import scaled
from benchmarks.figures import Figure
from benchmarks.split import APRIL_2009, read_log, split_log
from tests.support.worker import environment
from topics.errors import SegueError


@pytest.fixture
def log(tmp_path):
    """Three listeners play one album, with its last track twice, on each of six days."""
    rows = [
        (user, APRIL_2009 + 86400 * day + 200 * place, f"track{track}", "Oda")
        for user in "abc"
        for day in range(-4, 2)
        for place, track in enumerate([0, 1, 2, 2])
    ]
    columns = ["user", "played_at", "track_id", "artist"]
    pl.DataFrame(rows, columns, orient="row").write_parquet(tmp_path / "log.parquet")
    return tmp_path / "log.parquet"


def test_queries_come_after_the_cut_and_never_ask_for_the_track_just_played(log):
    split = split_log(read_log(log))
    assert (len(split.train), len(split.queries)) == (3 * 4 * 4, 3 * 2 * 2)
    assert split.train["played_at"].max() < min(query.at for query in split.queries)
    assert {len(query.recent) for query in split.queries} == {1, 2}
    assert all(query.answer != query.recent[-1]["track_id"] for query in split.queries)


def test_an_enlarged_log_has_the_size_asked_and_its_first_plays_are_its_earliest(log):
    real = read_log(log)
    whole, first = (scaled(real, 288, 24, 15, first).collect() for first in (None, 144))
    assert (len(whole), whole["user"].n_unique(), whole["track_id"].n_unique()) == (288, 24, 15)
    assert first.equals(whole.filter(pl.col("played_at") <= whole["played_at"].sort()[143]))


def test_a_target_needs_its_yardstick():
    assert Figure("p90", 40, "µs", "peer", 100, at_most=0.5).met is True
    assert Figure("rate", 40, "/s", "peer", 100, at_least=0.5).met is False
    assert Figure("p90", 0.1, "µs", "peer", None, at_most=0.5).met is None
    assert Figure("size", 201, "bytes", at_most=200).met is False


def test_a_row_runs_beside_timings_of_the_same_split_only(log, tmp_path):
    serenade.export(split_log(read_log(log)), tmp_path)
    sessions = pl.read_csv(tmp_path / "sessions.tsv", separator="\t")
    assert sessions["SessionId"].n_unique() == 3 * 4
    timings = tmp_path / "timings.json"
    given = {"p50_us": 100, "p90_us": 200, "hr@20": 0.5}
    timings.write_text(json.dumps(given | {"split": (tmp_path / "split.txt").read_text()}))
    with pytest.raises(SegueError, match="another log"):
        serenade.read_timings(timings, split_log(read_log(log), plays=10))

    command = [sys.executable, "-m", "benchmarks", log, "knn", "--json", "--serenade", timings]
    done = subprocess.run(command, stdout=subprocess.PIPE, env=environment(), check=True)
    figures = {figure["what"]: figure for figure in json.loads(done.stdout)["figures"]}
    assert figures["p90"]["ratio"] == figures["p90"]["value"] / 200
    assert figures["HR@20"]["value"] == 1
