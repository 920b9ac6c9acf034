"""Standing in front of a Subsonic server with a large library. The server is a stand-in."""

import multiprocessing
import socket
import time
from collections.abc import Iterator
from itertools import cycle, islice
from types import SimpleNamespace
from typing import Any

import polars as pl
from aiohttp import web

from benchmarks.figures import Figure, percentile, seconds
from benchmarks.workbench import Workbench
from state.settings import TableSettings
from tests.support.http import call
from tests.support.worker import Worker
from topics.errors import SegueError

SONGS, LISTENERS, CALLS = 200_000, 6, 100
_AUDIO = bytes(32 * 2**20)


def _serve(listening: socket.socket, names: list[tuple[str, str]]) -> None:
    songs = [
        {"id": str(at), "artist": artist, "title": title + f" {at}" * (at >= len(names))}
        | {"album": f"{artist} {at % 3}", "track": at % 20 + 1, "genre": f"genre {at % 40}"}
        for at, (artist, title) in enumerate(islice(cycle(names), SONGS))
    ]

    async def answer(request: web.Request) -> web.Response:
        name, query = request.match_info["name"], request.query
        found: dict[str, Any] = {"status": "ok"}
        if name == "stream":
            return web.Response(body=_AUDIO)
        if name == "search3":
            first = int(query["songOffset"])
            found["searchResult3"] = {"song": songs[first : first + int(query["songCount"])]}
        elif name == "getSong":
            found["song"] = songs[int(query["id"])]
        return web.json_response({"subsonic-response": found})

    app = web.Application()
    app.router.add_get("/rest/{name}.view", answer)
    web.run_app(app, sock=listening, print=None)


def subsonic(bench: Workbench) -> Iterator[Figure]:
    plays = bench.split.train.drop_nulls().drop("track_id")
    if plays.is_empty():
        raise SegueError("this row needs a log with artists and titles")
    users = plays["user"].value_counts(sort=True)["user"].head(LISTENERS)
    store = bench.store_of(
        [bench.file_of(plays.filter(pl.col("user").is_in(users.implode())))],
        TableSettings().window_plays,
    )
    with socket.create_server(("127.0.0.1", 0)) as listening:
        names = plays.select("artist", "title").unique(maintain_order=True).rows()
        process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(listening, names)
        )
        process.start()
        server = SimpleNamespace(url=f"http://127.0.0.1:{listening.getsockname()[1]}")
    worker = Worker(store, subsonic_url=server.url, subsonic_user="a", subsonic_password="b")
    try:
        call(server, "/rest/ping.view")
        yield from _figures(worker.start(), server, users.to_list())
    finally:
        worker.kill()
        process.kill()


def _figures(worker: Worker, server: object, users: list[str]) -> Iterator[Figure]:
    def times(target: object, name: str, count: int) -> list[float]:
        turns = enumerate(islice(cycle(users), count))
        paths = (f"/rest/{name}.view?u={user}&p=b&f=json&id={97 * at}" for at, user in turns)
        return [1000 * seconds(call, target, path) for path in paths]

    start, waits = time.perf_counter(), []
    while "The library has" not in worker.log:
        waits += times(worker, "ping", 1)
        time.sleep(0.02)
    yield Figure(f"Reading {SONGS:,} songs", time.perf_counter() - start, "s")
    yield Figure("p99 of a call meanwhile", percentile(waits, 99), "ms")
    first = times(worker, "getSimilarSongs2", len(users))
    yield Figure("A listener's first radio", percentile(first, 50), "ms")
    for what, name, count in (("A call", "getSong", CALLS), ("32 MiB of audio", "stream", 5)):
        through, direct = (percentile(times(it, name, count), 50) for it in (worker, server))
        yield Figure(f"{what} passed through", through, "ms", "the server alone", direct)
    for what, name in (("a radio of 50", "getSimilarSongs2"), ("a scrobble", "scrobble")):
        yield Figure(f"p90 of {what}", percentile(times(worker, name, 3 * len(users)), 90), "ms")
