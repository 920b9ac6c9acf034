"""A worker's link to a Subsonic server: its parts put together, and which of them a call is for."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import date
from typing import Self
from urllib.parse import parse_qsl

import aiohttp
from aiohttp import web
from multidict import MultiDict

from streamer.subsonic import listening, radio
from streamer.subsonic.mixes import Mixes
from streamer.subsonic.queues import Queues
from streamer.subsonic.relay import headers_of, relayed, streamed
from streamer.subsonic.server import Login, Refused, Server, unreachable
from streamer.subsonic.songs import Songs
from streamer.worker.service import Service
from topics.client_errors import Unavailable
from topics.errors import InvalidRequest, SegueError

log = logging.getLogger("segue")

_RADIO_SECONDS = 15
_DEFAULT_COUNT = 50
_LOGIN = ("u", "p", "t", "s", "v", "c")
_IS_OK = re.compile(rb"""status["']?\s*[:=]\s*["']ok""")


def link_of(service: Service) -> Link:
    if service.subsonic is None:
        raise InvalidRequest("this worker has no Subsonic server: serve with --subsonic URL")
    return service.subsonic


@contextmanager
def _logging_faults(what: str) -> Iterator[None]:
    """A fault of Segue's must not keep a player from its server."""
    try:
        yield
    except Refused:
        pass
    except (SegueError, TimeoutError) as problem:
        log.warning("Subsonic: no %s: %s", what, str(problem) or "it took too long")
    except Exception:
        log.exception("Subsonic: no %s", what)


class Link:
    def __init__(self, service: Service) -> None:
        self._service, self._settings = service, (settings := service.settings.subsonic)
        self._server = server = Server(str(settings.url))
        self._account = Login.of(settings.user, settings.password or "") if settings.user else None
        self._songs = songs = Songs(service, server, self._account)
        self._queues = queues = Queues(service, server, songs)
        self._listening = listening.Listening(service, server, songs, queues)
        self.mixes = Mixes(service, server, songs, queues)
        # By the name that their player sends: the day of their mixes, and the work on them.
        self._mixed: dict[str, date] = {}
        self._mixing: dict[str, asyncio.Task] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        async with self._server.session, self._service.lifetime.task(self._songs.keep_in_step()):
            yield self
            for task in self._mixing.values():
                task.cancel()

    async def log_in(self, user: str | None, password: str | None) -> Login:
        """Without a password, as the operator's account."""
        if user is not None and password is not None:
            return await self._server.verified(Login.of(user, password))
        if self._account is None or user not in (None, self._account.user):
            raise InvalidRequest("this takes a listener's name and their Subsonic password")
        return await self._server.verified(self._account)

    async def handle(self, request: web.Request, body: bytes) -> web.StreamResponse:
        name, given = request.match_info["name"].removesuffix(".view"), MultiDict(request.query)
        if request.content_type == "application/x-www-form-urlencoded":
            given.extend(parse_qsl(body.decode(errors="replace")))
        # Of two names, the server might take the other. Segue proves the one that it takes.
        login = (
            Login(given["u"], {it: given[it] for it in _LOGIN if it in given})
            if "u" in given
            else None
        )
        if login and request.method in ("GET", "POST"):
            if self._settings.daily_mixes:
                self._mix_once_a_day(login)
            if name in listening.CALLS:
                return await self._overhear(request, body, login, name, given)
            if name in radio.CALLS and (response := await self._radio(login, name, given)):
                return response
        if name == "startScan":
            self._songs.note_scan()
        async with relayed(self._server, request, body) as answer:
            return await streamed(answer, request)

    async def _overhear(
        self, request: web.Request, body: bytes, login: Login, name: str, given: MultiDict[str]
    ) -> web.Response:
        async with relayed(self._server, request, body, compressed=False) as answer:
            try:
                said = await answer.read()
            except aiohttp.ClientError as problem:
                raise unreachable(problem) from None
        if _IS_OK.search(said):
            with _logging_faults(f"{name} was stored"):
                await self._listening.note(await self._server.verified(login), name, given)
        return web.Response(body=said, status=answer.status, headers=headers_of(answer))

    async def _radio(self, login: Login, name: str, given: MultiDict[str]) -> web.Response | None:
        layout, count = given.get("f", "xml"), _DEFAULT_COUNT
        with suppress(ValueError):
            count = int(given.get("count", count))
        if layout not in ("xml", "json") or count < 1 or "id" not in given or not len(self._songs):
            return None
        with _logging_faults("radio"):
            async with asyncio.timeout(_RADIO_SECONDS):
                login, is_json = await self._server.verified(login), layout == "json"
                asked = login, name, given["id"], count, is_json
                if body := await radio.answer(self._server, self._queues, *asked):
                    # Players in a browser read it from their own site. The login is in the call.
                    headers = {"Access-Control-Allow-Origin": "*"}
                    return web.Response(
                        body=body,
                        content_type=f"application/{layout}",
                        charset="utf-8",
                        headers=headers,
                    )
        return None

    def _mix_once_a_day(self, login: Login) -> None:
        name, today = login.user.casefold(), date.today()

        async def mix() -> None:
            with _logging_faults("mixes"):
                verified = await self._server.verified(login)
                with suppress(Unavailable):  # the next call tries again
                    await self._songs.wait()
                    self._mixed[name] = today
                if self._mixed.get(name) == today:
                    await self.mixes.save_all(verified)

        if self._mixed.get(name) != today and name not in self._mixing:
            self._mixing[name] = task = asyncio.create_task(mix())
            task.add_done_callback(lambda _: self._mixing.pop(name))
