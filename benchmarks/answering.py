"""How fast answers come: in process, over HTTP and in a replay."""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any

import polars as pl

from benchmarks.figures import Figure, percentile, seconds
from benchmarks.split import LONGEST_OPENING, Query, with_sessions
from benchmarks.workbench import Workbench, run_segue
from streamer import Recommender
from topics.errors import SegueError

PASSES = 5
SERENADE_TRACKS = 4
WSKNN_QUERIES = 1000
_WRK_SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  local headers = {["Content-Type"] = "application/json"}
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, headers, body)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
"""


def microseconds(
    recommender: Recommender,
    requests: Iterable[dict[str, Any]],
    before_each: Callable[[], object] = lambda: None,
) -> list[float]:
    times = []
    for request in requests:
        before_each()
        start = time.perf_counter()
        recommender.recommend(**request)
        times.append((time.perf_counter() - start) * 1e6)
    return times


def hit_rate(
    recommender: Recommender, queries: list[Query], requests: list[dict[str, Any]]
) -> float:
    return sum(
        any(track.track_id == query.answer for track in recommender.recommend(**request).tracks)
        for query, request in zip(queries, requests, strict=True)
    ) / len(queries)


def hybrid(bench: Workbench) -> Iterator[Figure]:
    return _beside_serenade(bench, "hybrid", LONGEST_OPENING, at_most=0.4)


def knn(bench: Workbench) -> Iterator[Figure]:
    return _beside_serenade(bench, "knn", SERENADE_TRACKS, at_most=0.25)


def _beside_serenade(bench: Workbench, model: str, last: int, at_most: float) -> Iterator[Figure]:
    queries, peer = bench.split.queries, bench.serenade
    requests = [query.request(last, model=model) for query in queries]
    arriving = iter(bench.new_plays(PASSES * len(requests)).to_dicts())
    # In memory, or the wait for each play to reach the disk would cool the processor.
    with Recommender() as recommender:
        recommender.import_files([bench.training_file])
        hits = hit_rate(recommender, queries, requests)
        cases: dict[str, Callable[[], object]] = {
            "": lambda: None,
            ", a play before each": lambda: recommender.add([next(arriving)]),
        }
        passes = {
            case: [microseconds(recommender, requests, before) for _ in range(PASSES)]
            for case, before in cases.items()
        }
    peer_times = {50: peer.p50_us, 90: peer.p90_us} if peer else {}
    for case, percent in product(cases, (50, 90)):
        best = min(percentile(times, percent) for times in passes[case])
        yield Figure(f"p{percent}{case}", best, "µs", "Serenade", peer_times.get(percent), at_most)
    if model == "knn":
        yield Figure("HR@20", hits, at_least=0.49)
    else:
        theirs = peer.hit_rate if peer else None
        yield Figure("HR@20", hits, "", "Serenade", theirs, at_least=1)


def modes(bench: Workbench) -> Iterator[Figure]:
    cases: dict[str, dict[str, Any]] = {
        "hybrid": {},
        "radio": {"mode": "radio"},
        "paper": {"model": "paper"},
    }
    best = dict.fromkeys(cases, float("inf"))
    with bench.recommender() as recommender:
        for _, (name, fields) in product(range(3), cases.items()):
            requests = [query.request(**fields) for query in bench.split.queries]
            best[name] = min(best[name], percentile(microseconds(recommender, requests), 90))
    hybrid = best.pop("hybrid")
    for name, p90 in best.items():
        yield Figure(f"p90 of {name}", p90, "µs", "hybrid", hybrid, at_most=3)


def http(bench: Workbench) -> Iterator[Figure]:
    if not shutil.which("wrk"):
        raise SegueError("this row needs the wrk command")
    script, bodies = bench.new_path("load.lua"), bench.new_path("bodies.jsonl")
    script.write_text(_WRK_SCRIPT)
    theirs = bench.serenade.requests_a_second if bench.serenade else None
    duration = f"-d{max(1, round(bench.load_seconds * 0.4))}s"
    with bench.worker(bench.imported[0]) as worker:
        url = f"{worker.wait_ready().url}/v1/recommendations"
        command = ["wrk", "-t1", "-c16", duration, f"-s{script}", url, "--", str(bodies)]
        for what, last, target in (
            ("The split's queries", LONGEST_OPENING, 1.6),
            ("Their last 4 tracks, as Serenade gets", SERENADE_TRACKS, None),
        ):
            bodies.write_text(
                "".join(f"{json.dumps(q.request(last))}\n" for q in bench.split.queries)
            )
            best = max(_wrk_rate(command) for _ in range(3))
            yield Figure(what, best, "requests/s", "Serenade", theirs, at_least=target)


def _wrk_rate(command: list[str]) -> float:
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate = re.search(r"Requests/sec: *([\d.]+)", output)
    if rate is None or "Non-2xx" in output or "Socket errors" in output:
        raise SegueError(f"wrk met errors: {output}")
    return float(rate[1])


def replay(bench: Workbench) -> Iterator[Figure]:
    log = bench.file_of(pl.concat([bench.split.train, bench.split.later]))
    taken, output = run_segue("replay", log, "--model=hybrid", "--json")
    queries = json.loads(output)["queries"]
    what = f"{queries:,} queries, with the time to start, read and learn"
    yield Figure(what, queries / taken, "queries/s", "wsknn", _wsknn_rate(bench), at_least=20)


def _wsknn_rate(bench: Workbench) -> float:
    """With its default settings, and without the time that it takes to fit."""
    try:
        from wsknn import WSKNN
    except ImportError:
        raise SegueError("this row needs wsknn: install the `bench` extra") from None
    plays = with_sessions(bench.split.train).with_columns(
        start=pl.col("played_at").min().over("session")
    )
    sessions = plays.group_by("session").agg("track_id", "played_at")
    tracks = plays.unique(["track_id", "session"]).group_by("track_id").agg("session", "start")
    model = WSKNN(number_of_recommendations=20)
    model.fit(*({key: rest for key, *rest in each.iter_rows()} for each in (sessions, tracks)))
    asked = [
        [[track["track_id"] for track in query.recent], [query.at] * len(query.recent)]
        for query in bench.split.queries[:WSKNN_QUERIES]
    ]
    return len(asked) / sum(seconds(model.recommend, session) for session in asked)
