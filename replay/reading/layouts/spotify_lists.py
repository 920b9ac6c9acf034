"""`Playlist1.json` and `YourLibrary.json` of Spotify's account data. Saved songs are a playlist."""

from urllib.parse import unquote_plus

from msgspec import Raw, Struct, to_builtins
from msgspec.json import decode, encode

from replay.reading.table import FileSample, FileTable, JsonObject, Layout, numbered_apart

_MARK = "spotify lists"


class _Track(Struct, rename="camel"):
    artist_name: str | None = None
    track_name: str | None = None
    album_name: str | None = None
    track_uri: str | None = None


class _LocalTrack(Struct):
    uri: str = ""


class _Item(Struct, rename="camel"):
    track: _Track | None = None
    local_track: _LocalTrack | None = None

    def named(self) -> _Track:
        if self.local_track is None:
            return self.track or _Track()
        # spotify:local:ARTIST:ALBUM:TITLE:SECONDS
        artist, album, title = [
            *map(unquote_plus, self.local_track.uri.split(":")[2:]),
            "",
            "",
            "",
        ][:3]
        return _Track(artist, title, album)


class _Playlist(Struct):
    name: str
    items: list[_Item]


class SpotifyLists(Layout):
    def is_mine(self, sample: FileSample) -> bool:
        return _MARK in sample.envelope

    def unwrap(self, document: list[Raw] | JsonObject) -> tuple[list[Raw], JsonObject] | None:
        if isinstance(document, list):
            return None
        if document.keys() >= {"tracks", "bannedTracks"}:
            saved = decode(document["tracks"], type=list[dict[str, str | None]])
            rows = [it | {"playlist": "Liked Songs"} for it in saved]
        elif "playlists" in document:
            lists = decode(document["playlists"], type=list[_Playlist])
            rows = [
                {"playlist": name, **to_builtins(item.named())}
                for name, playlist in zip(
                    numbered_apart(it.name for it in lists), lists, strict=True
                )
                for item in playlist.items
            ]
        else:
            return None
        return [Raw(encode(row)) for row in rows], {_MARK: Raw()}

    def adapt(self, table: FileTable) -> None:
        table.own_playlists()
