"""Sending a playlist that is too large for one message."""

from collections.abc import Iterator
from zlib import crc32

from msgspec.structs import replace

from topics import limits
from topics.messages import Part, Playlist
from topics.requests import to_json

# This leaves room for the other fields, each at its limit and fully escaped.
_TRACK_BYTES = limits.MESSAGE_BYTES // 2


def parts_of(playlist: Playlist) -> Iterator[Playlist]:
    """The playlist itself if it is small, and otherwise parts that the state puts together."""
    whole = to_json(playlist.tracks)
    if len(whole) <= _TRACK_BYTES or playlist.playlist_part is not None:
        yield playlist
        return
    runs: list[list] = [[]]
    room = _TRACK_BYTES
    for track in playlist.tracks:
        size = len(to_json(track)) + 1
        if size > room:
            runs.append([])
            room = _TRACK_BYTES
        runs[-1].append(track)
        room -= size
    version = crc32(whole)
    for index, tracks in enumerate(runs):
        yield replace(playlist, tracks=tracks, playlist_part=Part(version, index, len(runs)))
