"""Saving lists as a user's playlists on the server."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

from state.facts.declarations import id_of
from streamer.subsonic.queues import Queues
from streamer.subsonic.server import Login, Server
from streamer.subsonic.songs import Songs
from streamer.worker.lookups import ForgottenFavorites, ProfileOf
from streamer.worker.service import Service
from topics.errors import InvalidRequest
from topics.requests import Request, Seed
from topics.stats import Profile

# A playlist is Segue's own while it has this comment.
MARK = "Made by Segue, which replaces it while it has this comment."
LENGTH = 50
DAILY_MIXES = 3
_FORGOTTEN_SECONDS = 90 * 86400


class Mixes:
    def __init__(self, service: Service, server: Server, songs: Songs, queues: Queues) -> None:
        self._service, self._server, self._songs, self._queues = service, server, songs, queues
        self._saving: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def save_all(self, login: Login) -> list[str]:
        """Returns the names of the playlists."""
        await self._songs.wait()
        profile = await self._service.answerer.look_up_anywhere(ProfileOf(), login.user, None)
        saved = []
        async for name, songs in self._mixes(login, profile):
            if await self._save(login, name, songs):
                saved.append(name)
        return saved

    async def save_one(self, login: Login, name: str, request: Request) -> int:
        """Returns how many songs it has."""
        await self._songs.wait()
        if not (songs := list(await self._queues.songs_for(login, request))):
            raise InvalidRequest("the server has none of these tracks")
        await self._save(login, name, songs)
        return len(songs)

    async def _mixes(
        self, login: Login, profile: Profile | None
    ) -> AsyncIterator[tuple[str, list[str]]]:
        if profile is None:
            return

        async def songs(**fields: Any) -> list[str]:
            return list(await self._queues.songs_for(login, Request(n=length, **fields)))

        # Each day's mixes start from others of their top artists, and share no song.
        artists, now = [name for name, _ in profile.top_artists], int(time.time())
        taken: list[str] = []
        random.Random(f"{login.user} {now // 86400}").shuffle(artists)
        length = max(1, min(LENGTH, len(self._songs) // DAILY_MIXES))
        for number, artist in enumerate(artists[:DAILY_MIXES], 1):
            mix = await songs(mode="radio", recent=[Seed(artist=artist)], exclude=taken)
            taken = [*taken, *(id_of(it) for it in map(self._songs.known, mix) if it)]
            yield f"Segue: Daily Mix {number}", mix
        lookup, length = ForgottenFavorites(now - _FORGOTTEN_SECONDS, 4 * LENGTH), LENGTH
        favorites = await self._service.answerer.look_up_anywhere(lookup, login.user, None)
        yield (
            "Segue: Forgotten Favourites",
            await songs(mode="radio", candidates=favorites) if favorites else [],
        )
        yield "Segue: Unplayed Finds", await songs(mode="discover")

    async def _save(self, login: Login, name: str, songs: list[str]) -> bool:
        """Replace Segue's own playlist of this name. With no songs, remove it."""
        call = self._server.call

        async def named() -> dict[str, str | None]:
            listed = (await call(login, "getPlaylists"))["playlists"].get("playlist") or []
            theirs = (it for it in listed if it.get("owner", login.user) == login.user)
            return {str(it["id"]): it.get("comment") for it in theirs if it["name"] == name}

        async with self._saving[login.user]:
            before = await named()
            own = next((it for it, comment in before.items() if comment == MARK), None)
            entries = [("songId", it) for it in songs]
            if songs and own is None:
                # Supysonic does not say what id a new one has.
                await call(login, "createPlaylist", ("name", name), *entries)
                [own] = (await named()).keys() - before.keys()
                await call(login, "updatePlaylist", playlistId=own, comment=MARK)
            elif songs:
                await call(login, "createPlaylist", *entries, playlistId=own)
            elif own is not None:
                await call(login, "deletePlaylist", id=own)
        return bool(songs)
