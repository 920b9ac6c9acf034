"""The server's songs, and the tracks that they are."""

import asyncio
import logging
import time
from contextlib import suppress
from itertools import batched
from typing import Any

from state.facts.declarations import id_of
from state.facts.names import is_mbid, track_id_of
from streamer.library import Library
from streamer.subsonic.server import Login, Server
from streamer.worker.service import Service
from topics import limits
from topics.client_errors import Unavailable
from topics.errors import InvalidMessage, SegueError
from topics.messages import Track
from topics.requests import Recommendation
from topics.rules import SUBSONIC_SONG, release_day
from topics.validation import check_message

log = logging.getLogger("segue")

_PAGE = 500
# Between two readings of the library, also after a failure.
_LEAST_SECONDS = 30


def track_of(song: dict[str, Any]) -> Any:
    """A song's declaration, or None if it lacks a name. Taggers write all sorts in the rest."""

    def text(value: object) -> str | None:
        return str(value)[: limits.TEXT_LENGTH] if value else None

    def number(key: str, most: int) -> int | None:
        return it if type(it := song.get(key)) is int and 0 < it <= most else None

    artists, genres = (
        [it.get("name") for it in song.get(key) or ()] for key in ("artists", "genres")
    )
    seconds, year = number("duration", limits.LONGEST_MS // 1000), number("year", 9999)
    fields = {
        "type": "track",
        "artist": text(artists[0] if len(artists) > 1 else song.get("artist")),
        "title": text(song.get("title")),
        "album": text(song.get("album")),
        "uri": mbid if is_mbid(mbid := text(song.get("musicBrainzId"))) else None,
        "location": f"{SUBSONIC_SONG}{song['id']}",
        "tags": list(filter(None, map(text, genres or [song.get("genre")])))[: limits.TAGS] or None,
        "duration_ms": seconds and 1000 * seconds,
        "disc": number("discNumber", limits.TRACK_NUMBER),
        "number": number("track", limits.TRACK_NUMBER),
        "released": year if year and release_day(year) is not None else None,
    }
    with suppress(InvalidMessage):
        return check_message(fields, 0)
    return None


class Songs:
    def __init__(self, service: Service, server: Server, account: Login | None) -> None:
        self._service, self._server, self._account = service, server, account
        self._tracks: dict[str, Track] = {}
        # By a track's id, and by the `name:` id of its name.
        self._songs: dict[str, list[str]] = {}
        self._fault: SegueError | None = None
        self._was_tried, self._is_stale = asyncio.Event(), asyncio.Event()

    def __len__(self) -> int:
        return len(self._tracks)

    def known(self, song_id: str) -> Track | None:
        return self._tracks.get(song_id)

    async def track(self, login: Login, song_id: str) -> Track | None:
        if song_id in self._tracks:
            return self._tracks[song_id]
        song = (await self._server.call(login, "getSong", id=song_id))["song"]
        self._is_stale.set()
        return track_of(song)

    def ids_of(self, track: Recommendation) -> list[str]:
        """The songs that can play it, the best first."""
        by_name = track_id_of(None, track.artist, track.title)
        return list(
            dict.fromkeys(self._songs.get(track.track_id, []) + self._songs.get(by_name, []))
        )

    def note_scan(self) -> None:
        self._is_stale.set()

    async def wait(self) -> None:
        """Until the library is known."""
        if self._account is None:
            raise Unavailable("the library is not known: set subsonic.user and subsonic.password")
        await self._was_tried.wait()
        if self._fault and not self._tracks:
            raise Unavailable(f"the library is not known: {self._fault}")

    async def keep_in_step(self) -> None:
        if self._account is None:
            log.warning("Players get no radio until subsonic.user and subsonic.password are set")
            return
        every = self._service.settings.subsonic.sync_seconds
        while self._service.why_not_ready():
            await asyncio.sleep(0.05)
        while True:
            self._is_stale.clear()
            try:
                await self._sync(self._account)
                self._fault = None
            except Exception as problem:
                is_known = isinstance(problem, SegueError)
                self._fault = Unavailable(str(problem) if is_known else "its answer is malformed")
                log.warning("Cannot read the Subsonic library: %s", self._fault)
                self._is_stale.set()
            self._was_tried.set()
            await asyncio.sleep(rest := min(every, _LEAST_SECONDS))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_stale.wait(), every - rest)

    async def _listed(self, account: Login) -> dict[str, Track]:
        files: dict[str, Track | None] = {}
        offset, only_songs = 0, {"artistCount": 0, "albumCount": 0, "songCount": _PAGE}
        while True:
            found = await self._server.call(
                account, "search3", query="", songOffset=offset, **only_songs
            )
            songs, before = found["searchResult3"].get("song") or [], len(files)
            for some in batched(songs, 100, strict=False):
                files |= {str(it["id"]): track_of(it) for it in some}
                await self._service.pacer.give_way()
            if len(files) == before:
                return {song: track for song, track in files.items() if track}
            offset += len(songs)

    async def _sync(self, account: Login) -> None:
        service, start = self._service, time.monotonic()
        if not (files := await self._listed(account)):
            raise Unavailable("it lists no songs")
        declared: list[Track] = []
        await service.pacer.run_in_turns(service.engine.state.settled())
        for some in batched(service.engine.declared(), 500, strict=False):
            declared += some
            await service.pacer.give_way()
        mbids = [it.uri for it in files.values() if it.uri]
        recordings = await service.ids_of_recordings(mbids)
        tracks, songs, changes = await asyncio.to_thread(_compared, files, declared, recordings)
        for part in batched(changes, 20_000, strict=False):
            await service.publisher.publish(list(part))
        if changes or not self._tracks:
            # In a small community, the first to ask would wait for a copy of the catalogue.
            await service.answerer.engine_for(account.user)
        self._tracks, self._songs = tracks, songs
        if changes:
            taken = time.monotonic() - start
            log.info(
                "The library has %d songs, with %d changes (%.1f s)",
                len(files),
                len(changes),
                taken,
            )


def _compared(
    files: dict[str, Track], declared: list[Track], recordings: dict[str, str]
) -> tuple[dict[str, Track], dict[str, list[str]], list[Track]]:
    library = Library(
        list(files.values()), declared, recordings, lambda it: it.startswith(SUBSONIC_SONG)
    )
    tracks: dict[str, Track] = {}
    songs: dict[str, list[str]] = {}
    for song, file in files.items():
        track_id, tracks[song] = library.place_of(file)
        songs.setdefault(track_id, []).insert(0, song)
        if tracks[song].track_id is not None:
            songs.setdefault(id_of(file), []).append(song)
    return tracks, songs, [*library.changed(), *library.gone()]
