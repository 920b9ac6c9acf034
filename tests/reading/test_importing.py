"""The faults that users of similar tools have reported, through the engine."""

import random
from datetime import UTC, datetime

import polars as pl
import pytest

from benchmarks.formats import WRITERS
from streamer import Recommender
from tests.support.files import HEADER, NOON, jsonl, spotify_basic, write
from tests.support.logs import random_messages


def digest(recommender):
    return recommender.stats(digest=True).digest


def table(folder, name, *plays):
    return write(folder, name, HEADER + "".join(f"ana,{at},Oda,{title}\n" for at, title in plays))


def heard(recommender):
    return [track.title for track in recommender.profile("ana").recent]


def test_one_history_from_every_source_is_one_history(tmp_path):
    titles = ["A", "B", "A", "C"]
    times = [NOON + 17 + 200 * n for n in range(4)]
    plays = pl.DataFrame(
        {"user": "ana", "played_at": times, "artist": "Reed & Rush", "title": titles}
    )
    with Recommender() as recommender:
        for name, writer in WRITERS.items():
            writer(plays, tmp_path / name)
            recommender.import_files([tmp_path / name], user="ana")
            stats = recommender.stats()
            assert (name, stats.plays, stats.tracks, stats.artists) == (name, 4, 3, 1)
        before = digest(recommender)
        again = recommender.import_files([tmp_path], user="ana")
        assert (again.plays, digest(recommender)) == (0, before)


def test_a_track_played_twice_in_a_minute_by_one_source_is_two_plays(tmp_path):
    with Recommender() as recommender:
        path = table(tmp_path, "a.csv", (NOON, "A"), (NOON + 3, "A"), (NOON + 45, "A"))
        summary = recommender.import_files([path])
    assert (summary.plays, summary.duplicates) == (2, 1)


@pytest.mark.parametrize("times", [range(1, 2001), [NOON] * 6], ids=["counted", "one second"])
def test_bulk_stamps_are_plays_in_no_session(tmp_path, times):
    path = table(tmp_path, "a.csv", *((at, f"T{n}") for n, at in enumerate(times)))
    with Recommender() as recommender:
        summary = recommender.import_files([path])
        assert (summary.plays, summary.untimed) == (len(times), len(times))
        assert recommender.stats().sessions == 0


def test_two_tracks_with_one_timestamp_stay_in_the_order_played(tmp_path):
    path = table(tmp_path, "a.csv", (NOON + 300, "A"), (NOON, "B"), (NOON, "C"))
    with Recommender() as recommender:
        recommender.import_files([path])
        assert heard(recommender) == ["C", "B", "A"]


def test_overlapping_files_with_times_to_the_minute_count_each_play_once(tmp_path):
    dice, at, rows = random.Random(0), NOON, []
    for number in range(40):
        seconds = dice.choice([2, 5, 40, 190])
        at += seconds
        minute = datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M")
        rows.append((minute, f"T{number}", seconds * 1000))
    with Recommender() as recommender:
        for first in range(len(rows)):
            path = write(tmp_path, "a.json", spotify_basic(*rows[first:]))
            summary = recommender.import_files([path], user="ana")
            assert (summary.plays, summary.untimed) == (0 if first else len(rows), 0)


def test_files_in_any_order_and_after_live_plays(tmp_path):
    parts = [table(tmp_path, f"{n}.csv", (NOON + 1500 * n, f"T{n}")) for n in range(3)]
    live = {"user": "ana", "played_at": NOON + 4500, "artist": "Oda", "title": "Now"}
    with Recommender() as in_order, Recommender() as jumbled:
        in_order.import_files(parts)
        in_order.add([live])
        jumbled.add([live])
        for part in (parts[0], parts[2], parts[1]):
            jumbled.import_files([part])
        assert (digest(jumbled), jumbled.stats().sessions) == (digest(in_order), 1)


@pytest.mark.parametrize("seed", range(8))
def test_a_file_of_messages_and_an_export_give_the_state_of_the_messages_in_order(tmp_path, seed):
    messages = random_messages(seed, 200)
    with Recommender() as live:
        live.add(messages)
        live.export(tmp_path / "export.jsonl")
        for path in (write(tmp_path, "log.jsonl", jsonl(*messages)), tmp_path / "export.jsonl"):
            with Recommender() as imported:
                imported.import_files([path])
                assert digest(imported) == digest(live)
