"""A running worker, over HTTP."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Self
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Struct

from state.facts.batch import Batch, Plays, pack
from state.store.folder import is_being_written
from streamer.cli.output import say
from streamer.cli.targets.interface import QueryableTarget
from topics.client_errors import Unavailable, error_of
from topics.errors import SegueError
from topics.messages import Playlist, Track
from topics.parts import parts_of
from topics.requests import Problem, Recommendation, Reply, Request, to_json
from topics.stats import Applied, Stats

_SCHEMES: dict[str, type[HTTPConnection]] = {"http": HTTPConnection, "https": HTTPSConnection}
_JSON = "application/json"
_LARGEST_BATCH = 4_000_000
_MBIDS_AT_ONCE = 20_000
_BUSY_SECONDS = 60
_ANSWER_SECONDS = 600


class _Announcement(Struct):
    url: str
    token: str


class _Receipt(Struct):
    after: str
    applied: Applied | None = None


class _Found(Struct):
    tracks: list[Recommendation]


class _Listeners(Struct):
    listeners: list[str]


class _Refusal(Struct):
    error: Problem


class _Forbidden(SegueError):
    pass


class Worker(QueryableTarget):
    """It follows no redirect and uses no proxy, so the token goes to this address alone."""

    def __init__(self, url: str, token: str | None) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if not parts.hostname or parts.port == 0 or parts.username is not None:
                raise ValueError
            self._connection = _SCHEMES[parts.scheme](parts.netloc, timeout=_ANSWER_SECONDS)
        except KeyError, ValueError, HTTPException:
            raise SegueError("--url takes an address such as http://127.0.0.1:8000") from None
        if token and not (token.isascii() and token.isprintable()):
            raise SegueError("the token holds characters that no token has")
        self._url, self._prefix = url, parts.path.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    @classmethod
    def serving(cls, folder: Path) -> Self | None:
        """The worker that has announced itself in a folder, if it still runs."""
        try:
            found = msgspec.json.decode((folder / "worker.json").read_bytes(), type=_Announcement)
        except FileNotFoundError, NotADirectoryError, msgspec.DecodeError:
            return None
        return cls(found.url, found.token) if is_being_written(folder) else None

    def send(self, batch: Batch) -> Applied | None:
        if len(batch) == 1 and isinstance(playlist := batch[0], Playlist):
            batch = list(parts_of(playlist))
        body = pack(batch)
        if len(body) > _LARGEST_BATCH and (halves := _halves(batch)):
            first, second = map(self.send, halves)
            return first + second if first and second else None
        receipt = self._ask("/v1/import", _Receipt, body, "application/vnd.msgpack")
        if receipt.applied is None:
            # It went to Kafka. Wait for the worker to read it, so that the next command sees it.
            self.recommend(Request(n=1, after=receipt.after))
        return receipt.applied

    def recommend(self, request: Request) -> Reply:
        return self._ask("/v1/recommendations", Reply, to_json(request))

    def stats(self, digest: bool) -> Stats:
        return self._ask("/v1/stats" + "?digest=1" * digest, Stats)

    def knows(self, artist: str, title: str | None) -> bool:
        return bool(self._tracks(artist=artist, title=title or "", n=1))

    def search(self, text: str, n: int) -> list[Recommendation]:
        return self._tracks(q=text, n=n)

    def _tracks(self, **query: object) -> list[Recommendation]:
        return self._ask(f"/v1/search?{urlencode(query)}", _Found).tracks

    def listeners(self, prefix: str, n: int) -> list[str] | None:
        query = urlencode({"prefix": prefix, "n": n})
        try:
            return self._ask(f"/v1/listeners?{query}", _Listeners).listeners
        except _Forbidden:
            return None

    def declared(self) -> Iterator[Track]:
        """An export starts with them."""
        with self._call("/v1/export") as response:
            for line in response:
                if line.startswith(b'{"type":"track"'):
                    yield msgspec.json.decode(line, type=Track)
                elif not line.startswith(b'{"type":"horizon"'):
                    return

    def ids_of_recordings(self, mbids: list[str]) -> dict[str, str]:
        parts = itertools.batched(mbids, _MBIDS_AT_ONCE, strict=False)
        found = (self._ask("/v1/recordings", dict[str, str], to_json(it)) for it in parts)
        return {mbid: track_id for some in found for mbid, track_id in some.items()}

    def save_mixes(self, user: str | None, password: str | None) -> list[str]:
        return self._ask(
            "/v1/subsonic/mixes", list[str], to_json({"user": user, "password": password})
        )

    def export(self) -> Iterator[bytes]:
        with self._call("/v1/export") as response:
            while block := response.read(1 << 20):
                yield block

    def backup(self, path: Path) -> None:
        self._ask("/v1/backup", dict, to_json({"path": str(path.absolute())}))

    def reload(self) -> None:
        self._ask("/v1/reload", dict, b"")

    def close(self) -> None:
        self._connection.close()

    def _ask[Answer](
        self, path: str, kind: type[Answer], body: bytes | None = None, media: str = _JSON
    ) -> Answer:
        with self._call(path, body, media) as response:
            return msgspec.json.decode(response.read(), type=kind)

    @contextmanager
    def _call(
        self, path: str, body: bytes | None = None, media: str = _JSON
    ) -> Iterator[HTTPResponse]:
        """A successful response. Every call here is safe to repeat while the worker is busy."""
        method, headers = "GET" if body is None else "POST", self._headers | {"Content-Type": media}
        try:
            for waited in itertools.count():
                self._connection.request(method, self._prefix + path, body, headers)
                response = self._connection.getresponse()
                if response.status == HTTPStatus.OK:
                    yield response
                    return
                problem = msgspec.json.decode(response.read(), type=_Refusal).error
                if response.status == HTTPStatus.FORBIDDEN:
                    raise _Forbidden(problem.message)
                if response.status != HTTPStatus.SERVICE_UNAVAILABLE or waited == _BUSY_SECONDS:
                    raise error_of(problem)
                if not waited:
                    say(f"Waiting for the worker: {problem.message}")
                time.sleep(1)
        except msgspec.DecodeError:
            raise SegueError(
                f"{self._url} does not answer as Segue does (HTTP {response.status}). Check --url"
            ) from None
        except (OSError, HTTPException, UnicodeError) as error:
            raise Unavailable(f"no answer from a worker at {self._url}: {error}") from None
        finally:
            self._connection.close()


def _halves(batch: Batch) -> list[Batch]:
    if len(batch) > 1:
        return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    if isinstance(plays := batch[0], Plays) and (middle := len(plays) // 2):
        return [[plays.take(slice(middle))], [plays.take(slice(middle, None))]]
    return []
