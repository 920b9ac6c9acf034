"""Jobs whose cost must follow their size, and calls that must not hold up other requests."""

import asyncio
import json
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

import aiohttp

from benchmarks.figures import Figure, seconds
from benchmarks.workbench import Workbench
from streamer import Recommender
from topics import limits

SPELLINGS, ONE_BY_ONE, SMALL_LOG = 50_000, 5000, 10_000
_TIME = 1_700_000_000
_IDLE_SECONDS = 2


def _play(number: int, **fields: Any) -> dict[str, Any]:
    return {"user": "ana", "played_at": _TIME - 200 * number, "track_id": f"t{number}"} | fields


def _one_by_one(messages: Iterator[dict[str, Any]]) -> float:
    with Recommender() as recommender:
        return sum(seconds(recommender.add, message) for message in messages)


def _forgetting(plays: Iterator[dict[str, Any]]) -> float:
    with Recommender() as recommender:
        recommender.add(plays)
        return seconds(recommender.forget, "ana")


def crowding(bench: Workbench) -> Iterator[Figure]:
    """Many facts that share one track, name, owner or second, beside as many that share none."""
    many, some = range(min(SPELLINGS, bench.plays)), range(min(ONE_BY_ONE, bench.plays // 10))
    distinct = _forgetting(map(_play, many))
    for what, plays in {
        "albums of one track": (_play(n, track_id="t", album=str(n)) for n in many),
        "ids of one name": (_play(n, artist="Heron", title="Tide") for n in many),
    }.items():
        yield Figure(f"Forget {len(many):,} {what}", _forgetting(plays), "s", "distinct", distinct)

    def playlist(number: int, user: object) -> dict[str, Any]:
        tracks = [f"t{(number * 7 + step) % 1000}" for step in range(20)]
        return {"type": "playlist", "id": number, "user": user, "tracks": tracks}

    taken, apart = (_one_by_one(playlist(n, user or n) for n in some) for user in ("ana", None))
    yield Figure(f"{len(some):,} playlists of one owner", taken, "s", "separate owners", apart)
    apart = _one_by_one(_play(n, user=n) for n in some)
    shared: dict[str, dict] = {
        "one second": {"played_at": _TIME},
        "one track": {"track_id": "t"},
    }
    for what, fields in shared.items():
        taken = _one_by_one(_play(n, album=str(n), **fields) for n in some)
        yield Figure(f"{len(some):,} plays of {what}", taken, "s", "separate listeners", apart)


def edits(bench: Workbench) -> Iterator[Figure]:
    """Changing a playlist, and erasing a listener of ten plays, in memory."""
    times = []
    for plays in (bench.split.train, bench.split.train.tail(SMALL_LOG)):
        tracks = plays["track_id"].sample(2000, with_replacement=True, seed=0).to_list()
        with Recommender() as recommender:
            recommender.import_files(bench.file_of(plays))
            edit, forget = [], []
            for start in range(0, len(tracks), 10):
                named = [{"track_id": it} for it in tracks[start : start + 10]]
                edit.append(
                    seconds(recommender.add, {"type": "playlist", "id": 1, "tracks": named})
                )
                # They played these before anyone else, on a device of their own.
                theirs = {"user": "leaving", "source": "theirs"}
                recommender.add(it | theirs | {"played_at": 200 * n} for n, it in enumerate(named))
                forget.append(seconds(recommender.forget, "leaving"))
            times.append((median(edit) * 1000, median(forget) * 1000))
    for what, (large, small) in zip(
        ("A playlist edit", "A small forget"), zip(*times, strict=True), strict=True
    ):
        yield Figure(what, large, "ms", f"among {SMALL_LOG:,} plays", small)


def holdups(bench: Workbench) -> Iterator[Figure]:
    """The longest that a stream of requests waits while the worker serves one heavy call."""
    entries = range(min(limits.PLAYLIST_TRACKS, bench.plays // 10))
    playlist = {"type": "playlist", "id": "long", "tracks": [f"new {n}" for n in entries]}
    heaviest = bench.split.train["user"].mode().sort()[0]
    calls: dict[str, tuple[str, object]] = {
        "the first search": ("/v1/search?q=the+lvoe+song", None),
        "a loose search": ("/v1/search?q=the+lvoe+song", None),
        "a digest": ("/v1/stats?digest=1", None),
        "a long playlist of new tracks": ("/v1/plays", playlist),
        "its deletion": ("/v1/plays", playlist | {"tracks": []}),
        "an array of plays": ("/v1/plays", [_play(n) for n in entries]),
        "a profile": (f"/v1/profile?user={heaviest}", None),
        "an export": ("/v1/export", None),
        "a forget": ("/v1/plays", {"type": "forget", "user": heaviest}),
    }
    with bench.worker(bench.copy_of_store()) as worker:
        worker.wait_ready()
        idle = asyncio.run(_longest_wait(worker.url, None, None))
        for what, (path, body) in calls.items():
            longest = asyncio.run(_longest_wait(worker.url, path, body))
            yield Figure(f"The longest wait during {what}", longest, "ms", "no call", idle)


async def _longest_wait(url: str, path: str | None, body: object) -> float:
    data = None if body is None else json.dumps(body).encode()
    async with aiohttp.ClientSession(url, raise_for_status=True) as session:

        async def call(path: str, data: bytes | None) -> None:
            async with session.request("POST" if data else "GET", path, data=data) as response:
                async for _ in response.content.iter_any():
                    pass

        await call("/v1/recommendations", b'{"n": 1, "recent": ["t1"]}')
        heavy = asyncio.create_task(call(path, data) if path else asyncio.sleep(_IDLE_SECONDS))
        longest = 0.0
        while not heavy.done():
            start = time.perf_counter()
            await call("/health", None)
            longest = max(longest, time.perf_counter() - start)
        await heavy
    return longest * 1000
