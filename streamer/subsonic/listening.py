"""What a player tells the server of its listener, as plays and loves."""

import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from multidict import MultiMapping

from state.facts.declarations import subject_of
from state.facts.ingest import LONGEST_SKIP_MS
from streamer.subsonic.queues import Queues
from streamer.subsonic.server import Login, Refused, Server
from streamer.subsonic.songs import Songs, track_of
from streamer.worker.listener_input import confined, store_for
from streamer.worker.service import Service
from topics import limits
from topics.errors import InvalidMessage
from topics.messages import Love, Track
from topics.validation import check_message

CALLS = ("scrobble", "reportPlayback", "star", "unstar", "setRating")
_LOVED_RATING = 4
_MOST_PLAYERS = 10_000
Fields = dict[str, Any]


@dataclass
class _Playing:
    song: str
    track: Track
    since: float
    # The player has said where it is, or only that it began.
    position_ms: float | None = None
    position_at: float = 0
    is_paused: bool = False
    # The server counts it as played unless it is left early.
    counts: bool = False

    def heard_ms(self, now: float) -> float:
        if self.position_ms is None:
            return 1000 * (now - self.since)
        return self.position_ms + 1000 * (now - self.position_at) * (not self.is_paused)


def _named(track: Track) -> Fields:
    return {"track_id": track.track_id, "artist": track.artist, "title": track.title}


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) < 19 else None


class Listening:
    """Players scrobble once half a song is heard. So one that is left before that is a skip."""

    def __init__(self, service: Service, server: Server, songs: Songs, queues: Queues) -> None:
        self._service, self._server, self._songs, self._queues = service, server, songs, queues
        self._playing: OrderedDict[tuple[str, str], _Playing] = OrderedDict()

    async def note(self, login: Login, name: str, given: MultiMapping[str]) -> None:
        """Of a call that the server has accepted."""
        player, now = (login.user, login.parameters.get("c", "")[:100]), time.time()
        if name == "reportPlayback":
            said = await self._playback(login, player, given, now)
        elif name != "scrobble":
            said = await self._verdicts(login, given)
        elif given.get("submission", "true").lower() in ("false", "0"):
            said = await self._start(login, player, given["id"], now)
        else:
            said = await self._scrobbles(login, player, given, now)
        messages = []
        for fields in said:
            with suppress(InvalidMessage):
                messages.append(
                    confined(login.user, check_message(fields | {"user": login.user}, now))
                )
        if messages:
            await store_for(self._service, login.user, messages)

    def _play(self, player: tuple[str, str], song: str, track: Track, at: float) -> Fields:
        list_id = self._queues.list_that_offered(player[0], song)
        more = {"album": track.album, "uri": track.uri, "duration_ms": track.duration_ms}
        offered = {"autoplay": bool(list_id) or None, "list_id": list_id}
        return _named(track) | more | offered | {"played_at": at, "source": "subsonic"}

    def _end(self, player: tuple[str, str], now: float) -> list[Fields]:
        if (playing := self._playing.pop(player, None)) is None:
            return []
        length = playing.track.duration_ms or limits.LONGEST_MS
        heard = min(playing.heard_ms(now), length)
        is_skip = heard < min(length / 2, LONGEST_SKIP_MS)
        if not (is_skip or playing.counts):
            return []
        play = self._play(player, playing.song, playing.track, playing.since)
        return [play | {"ms_played": round(heard), "skipped": is_skip}]

    async def _start(
        self, login: Login, player: tuple[str, str], song: str, now: float, position_ms: int = 0
    ) -> list[Fields]:
        playing = self._playing.get(player)
        # Some players say it again as they go on. One that is on repeat has scrobbled meanwhile.
        if (playing and playing.song == song) or not (
            track := await self._songs.track(login, song)
        ):
            return []
        ended = self._end(player, now)
        self._playing[player] = _Playing(song, track, now - position_ms / 1000)
        if len(self._playing) > _MOST_PLAYERS:
            self._playing.popitem(last=False)
        return [*ended, _named(track) | {"type": "playing_now"}]

    async def _scrobbles(
        self, login: Login, player: tuple[str, str], given: MultiMapping[str], now: float
    ) -> list[Fields]:
        plays = []
        for song, sent in zip_longest(given.getall("id"), given.getall("time", [])):
            at, playing = (_number(sent) or 0) / 1000, self._playing.get(player)
            if playing and playing.song == song:
                # Many players send the moment at which they scrobble.
                at = playing.since if not 0 < at < playing.since else at
                if playing.position_ms is None:
                    del self._playing[player]
                playing.counts = False
            with suppress(Refused):
                if song and (track := await self._songs.track(login, song)):
                    plays.append(self._play(player, song, track, at or now))
        return plays

    async def _playback(
        self, login: Login, player: tuple[str, str], given: MultiMapping[str], now: float
    ) -> list[Fields]:
        song, state, position = (
            given["mediaId"],
            given["state"],
            _number(given.get("positionMs")) or 0,
        )
        if given.get("mediaType") != "song":
            return []
        before = self._playing.get(player)
        # A song may start anew, or be reported as stopped after the next has started.
        said = (
            self._end(player, now) if state == "starting" and before and before.position_ms else []
        )
        if state != "stopped":
            said += await self._start(login, player, song, now, position)
        if (playing := self._playing.get(player)) and playing.song == song:
            playing.position_ms, playing.position_at = position, now
            playing.is_paused = state in ("paused", "stopped")
            playing.counts = given.get("ignoreScrobble", "").lower() != "true"
            said += self._end(player, now) if state == "stopped" else []
        return said

    async def _verdicts(self, login: Login, given: MultiMapping[str]) -> list[Fields]:
        """A song or an artist is loved while it has a star or a high rating."""
        loves = self._service.engine.state.verdicts.of(login.user)
        loved, said = {subject_of(it) for it in loves if isinstance(it, Love)}, []
        for item in (*given.getall("id", []), *given.getall("artistId", [])):
            if found := await self._song_or_artist(login, item):
                name, about = found
                if about.get("starred") or about.get("userRating", 0) >= _LOVED_RATING:
                    said.append(name | {"type": "love"})
                elif subject_of(Track(**name)) in loved:
                    said.append(name | {"type": "unmark"})
        return said

    async def _song_or_artist(self, login: Login, item: str) -> tuple[Fields, Fields] | None:
        with suppress(Refused):
            song = (await self._server.call(login, "getSong", id=item))["song"]
            track = self._songs.known(item) or track_of(song)
            return track and (_named(track), song)
        with suppress(Refused):
            artist = (await self._server.call(login, "getArtist", id=item))["artist"]
            return {"artist": artist["name"]}, artist
        return None
