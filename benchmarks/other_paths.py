"""Paths that have no peer. Each stands beside the plain case, so that disproportion shows."""

import os
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

import msgspec
import polars as pl

from benchmarks.answering import microseconds
from benchmarks.figures import Figure, percentile, seconds
from benchmarks.formats import WRITERS
from benchmarks.workbench import Workbench, run_segue
from replay.reading import ReadOptions, read_history
from scoring.models import MODELS
from streamer import Recommender
from topics import limits
from topics.errors import SegueError
from topics.messages import Playlist

SAMPLE = 1000
LONG_SESSION = 100_000
FORMAT_ROWS = 1_000_000
STUDIED_PLAYS = 500_000


def _p90(recommender: Recommender, requests: list[dict[str, Any]], **fields: Any) -> float:
    asked = [request | fields for request in requests]
    microseconds(recommender, asked)  # it loads kernels and listeners
    return percentile(microseconds(recommender, asked), 90)


def _heaviest(bench: Workbench) -> str:
    return bench.split.train["user"].mode().sort()[0]


def models(bench: Workbench) -> Iterator[Figure]:
    requests = [query.request() for query in bench.split.queries[:SAMPLE]]
    with bench.recommender() as recommender:
        for who, fields in {"": {}, ", heaviest listener": {"user": _heaviest(bench)}}.items():
            times = {model: _p90(recommender, requests, model=model, **fields) for model in MODELS}
            for model, p90 in times.items():
                yield Figure(f"p90 of {model}{who}", p90, "µs", "knn", times["knn"], at_most=20)


def requests(bench: Workbench) -> Iterator[Figure]:
    plain = [query.request() for query in bench.split.queries[:SAMPLE]]
    tracks = bench.split.train["track_id"].unique(maintain_order=True).to_list()
    cases: dict[str, dict[str, Any]] = {
        "mode radio": {"mode": "radio"},
        "mode discover": {"mode": "discover"},
        "discover for the heaviest listener": {"mode": "discover", "user": _heaviest(bench)},
        "explain": {"explain": True},
        "the stored session": {"recent": None},
        "no user and no seeds": {"recent": None, "user": None},
        "n = 1000": {"n": limits.LIST_LENGTH},
        "radio with n = 1000": {"n": limits.LIST_LENGTH, "mode": "radio"},
        "1,000 recent tracks": {"recent": tracks[: limits.RECENT_TRACKS]},
        "1,000 excluded tracks": {"exclude": tracks[:1000]},
        "500 candidates": {"candidates": tracks[::7][:500]},
        "10,000 candidates": {"candidates": tracks[: limits.CANDIDATES]},
        "a tag of one track in 1,000": {"tags": ["rare"]},
        "only those, by their locations": {"only": "located"},
    }
    with bench.recommender() as recommender:
        rare = {"type": "track", "tags": ["rare"], "location": "/a.ogg"}
        recommender.add(rare | {"track_id": it} for it in tracks[::1000])
        usual = _p90(recommender, plain)
        for what, fields in cases.items():
            p90 = _p90(recommender, plain[: SAMPLE // 4], **fields)
            yield Figure(f"p90 with {what}", p90, "µs", "a plain request", usual)


def cores(bench: Workbench) -> Iterator[Figure]:
    every = os.sched_getaffinity(0)
    batch: list[Any] = [query.request() for query in bench.split.queries] * 10
    log = bench.file_of(pl.concat([bench.split.train, bench.split.later]))
    with bench.recommender() as recommender:
        jobs: dict[str, Callable[[], object]] = {
            "recommend_many": lambda: recommender.recommend_many(batch),
            "replay": lambda: run_segue("replay", log, "--queries=200000", "--json"),
        }
        for name, job in jobs.items():
            os.sched_setaffinity(0, [min(every)])
            one = seconds(job)
            os.sched_setaffinity(0, sorted(every)[:2])
            two = seconds(job)
            os.sched_setaffinity(0, every)
            yield Figure(f"{name} on two cores", 1 / two, "/s", "one core", 1 / one, at_least=1.6)


def changes(bench: Workbench) -> Iterator[Figure]:
    """A very long session in either order, and erasing a listener."""
    train = bench.split.train.tail(LONG_SESSION)
    session = train.with_columns(played_at=train["played_at"][0] + 40 * pl.int_range(len(train)))
    ordinary = bench.new_plays(len(session))
    with bench.recommender() as recommender:

        def add(plays: pl.DataFrame) -> float:
            parts = (part.to_dicts() for part in plays.iter_slices(1000))
            return sum(seconds(recommender.add, part) for part in parts) / len(plays) * 1e6

        usual = add(ordinary)
        for order, plays in {"oldest": session, "newest": session.reverse()}.items():
            taken = add(plays.with_columns(user=pl.lit(order)))
            what = f"A session of {len(plays):,} plays, {order} first"
            yield Figure(what, taken, "µs/play", "ordinary plays", usual)
        plain = _p90(recommender, [query.request() for query in bench.split.queries[:SAMPLE]])
        p90 = _p90(recommender, [{"user": "oldest", "at": session["played_at"][-1]}] * 100)
        yield Figure("p90 in that session", p90, "µs", "a plain request", plain)
        taken = seconds(recommender.forget, _heaviest(bench))
        what = "Forget the heaviest listener, with its checkpoint"
        yield Figure(what, taken, "s", "the import", bench.imported[1])


def formats(bench: Workbench) -> Iterator[Figure]:
    plays = bench.split.train.drop_nulls().tail(FORMAT_ROWS).drop("track_id")
    if plays.is_empty():
        raise SegueError("this row needs a log with artists and titles")
    rates = {}
    for name, write in WRITERS.items():
        write(plays, path := bench.new_path(name))
        rates[name] = len(plays) / seconds(read_history, [path], ReadOptions("ana"), time.time())
        path.unlink()
    for name, rate in rates.items():
        yield Figure(f"Read {name}", rate, "rows/s", "plays.csv", rates["plays.csv"])


def commands(bench: Workbench) -> Iterator[Figure]:
    plays = bench.split.train.tail(STUDIED_PLAYS)
    log, store, of = bench.file_of(plays), bench.new_path(), f"{len(plays):,} plays"
    yield Figure("segue --help", run_segue("--help")[0], "s")
    imported = run_segue("import", log, f"--data={store}")[0]
    replay = ["replay", log, "--queries=2000"]
    cases: dict[str, list[object]] = {
        "recommend": ["recommend", f"--data={store}"],
        "stats": ["stats", f"--data={store}"],
        "export": ["export", bench.new_path("export.jsonl"), f"--data={store}"],
        "replay": replay,
        "replay --report": [*replay, f"--report={bench.new_path('report.html')}"],
        "train --model paper": ["train", log, "--model=paper", f"--out={bench.new_path('a.toml')}"],
        "train": ["train", log, f"--out={bench.new_path('hybrid.toml')}"],
    }
    for what, arguments in cases.items():
        yield Figure(f"segue {what}, {of}", run_segue(*arguments)[0], "s", "import", imported)


def first_run(bench: Workbench) -> Iterator[Figure]:
    with bench.worker(bench.new_path(), cache=bench.new_path("kernels")) as worker:
        yield Figure(
            "To ready, compiling every kernel", seconds(worker.wait_ready), "s", at_most=80
        )


def page(bench: Workbench) -> Iterator[Figure]:
    """What the page asks of its worker."""
    paths = ["/", "/v1/figures", "/v1/listeners", "/v1/search?q=a", "/v1/search?q=the+lvoe+song"]
    paths.append(f"/v1/profile?{urlencode({'user': _heaviest(bench)})}")
    with bench.worker(bench.imported[0]) as worker:
        worker.wait_ready()
        health = min(seconds(worker.ok, "/health") for _ in range(5)) * 1000
        for path in paths:
            first, *rest = (seconds(worker.ok, path) * 1000 for _ in range(4))
            yield Figure(f"GET {path}", min(rest), "ms", "/health", health)
            if first > 10 * min(rest):
                yield Figure(f"GET {path}, the first time", first, "ms", "/health", health)


def other_data(bench: Workbench) -> Iterator[Figure]:
    """The files given with --also, asked about runs of their own tracks."""
    for path in bench.others:
        history = read_history([path], ReadOptions(), time.time())
        lists = [fact.tracks for fact in history.facts if isinstance(fact, Playlist)]
        rows = len(history.plays) + sum(map(len, lists))
        asked = [{"recent": msgspec.to_builtins(tracks[:10])} for tracks in lists[:SAMPLE]]
        asked += [{"user": user} for user in history.plays.users[:SAMPLE]]
        if not asked:
            raise SegueError(f"{path} holds no plays or playlists")
        with Recommender(bench.new_path()) as recommender:
            rate, usual = rows / seconds(recommender.import_files, [path]), bench.imported[1]
            yield Figure(f"Import {path.name}", rate, "rows/s", "the log", bench.plays / usual)
            times = {model: _p90(recommender, asked, model=model) for model in MODELS}
        for model in dict.fromkeys(["hybrid", max(times, key=times.__getitem__)]):
            yield Figure(f"p90 of {model} on {path.name}", times[model], "µs", "knn", times["knn"])
