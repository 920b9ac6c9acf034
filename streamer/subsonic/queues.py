"""Recommended tracks as the server's songs that one user may see."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from streamer.subsonic.server import Login, Refused, Server
from streamer.subsonic.songs import Songs, track_of
from streamer.worker.service import Service
from topics import limits
from topics.requests import Recommendation, Request, Seed

LONGEST = 500
_ROUNDS, _CALLS_AT_ONCE, _ALBUM_SEEDS = 6, 8, 3
_MOST_OFFERS, _OFFER_SECONDS = 100_000, 6 * 3600


class Queues:
    def __init__(self, service: Service, server: Server, songs: Songs) -> None:
        self._service, self._server, self._songs = service, server, songs
        # By listener and song: when, and in which list.
        self._offers: OrderedDict[tuple[str, str], tuple[float, str | None]] = OrderedDict()

    def list_that_offered(self, user: str, song: str) -> str | None:
        when, list_id = self._offers.get((user, song), (0, None))
        return list_id if time.time() - when < _OFFER_SECONDS else None

    async def seeds_of(self, login: Login, item: str) -> list[Seed]:
        """Players pass the id of a song, an album, an artist or a folder."""
        tracks, artist = [self._songs.known(item)], None
        for name, key in (
            ("getArtist", "artist"),
            ("getAlbum", "album"),
            ("getSong", "song"),
            ("getMusicDirectory", "directory"),
        ):
            with suppress(Refused):
                if not (any(tracks) or artist):
                    found = (await self._server.call(login, name, id=item))[key]
                    children = (
                        [found] if key == "song" else found.get("song", found.get("child", []))
                    )
                    songs = [it for it in children if not it.get("isDir")][:_ALBUM_SEEDS]
                    tracks = [self._songs.known(str(it["id"])) or track_of(it) for it in songs]
                    artist = None if songs else found.get("name")
        named = (
            Seed(track_id=it.track_id, artist=it.artist, title=it.title) for it in tracks if it
        )
        return list(named) or [Seed(artist=artist)] * bool(artist)

    async def songs_for(
        self, login: Login, request: Request, fetch: Callable[[str], Awaitable[Any]] | None = None
    ) -> dict[str, Any]:
        """By id, and in order. `fetch` asks for one as this user, and gives None if refused."""
        wanted, user, seen = (
            min(request.n or LONGEST, LONGEST),
            login.user,
            list(request.exclude or ()),
        )
        found: dict[str, Any] = {}
        turns = asyncio.Semaphore(_CALLS_AT_ONCE)

        async def visible(track: Recommendation) -> tuple[str, Any] | None:
            for song in self._songs.ids_of(track):
                async with turns:
                    with suppress(Refused):
                        if (answer := await (fetch or as_json)(song)) is not None:
                            return song, answer
            return None

        def as_json(song: str) -> Awaitable[Any]:
            return self._server.call(login, "getSong", id=song)

        for turn in range(_ROUNDS):
            # One who sees a small part of the library needs more and more tracks to be tried.
            n = min(limits.LIST_LENGTH, (wanted - len(found)) << turn)
            asked = replace(
                request,
                user=user,
                n=n,
                only="declared",
                exclude=seen[-limits.EXCLUDED :] or None,
                at=int(time.time()),
            )
            reply = await self._service.answerer.recommend_anywhere(asked, user)
            if reply.unmatched and request.recent:
                break
            for song, answer in filter(None, await asyncio.gather(*map(visible, reply.tracks))):
                if len(found) < wanted and song not in found:
                    found[song] = answer
                    self._note_offer(user, song, reply.list_id)
            seen += [it.track_id for it in reply.tracks]
            if len(found) == wanted or len(reply.tracks) < n:
                break
        return found

    def _note_offer(self, user: str, song: str, list_id: str | None) -> None:
        self._offers[user, song] = time.time(), list_id
        self._offers.move_to_end((user, song))
        if len(self._offers) > _MOST_OFFERS:
            self._offers.popitem(last=False)
