"""The exports of other programs, one to a module. To add one, subclass `Layout` and list it."""

from collections.abc import Collection, Iterable

from replay.reading.columns import plain_name
from replay.reading.layouts.apple_music import AppleMusic
from replay.reading.layouts.exportify import Exportify
from replay.reading.layouts.koito import Koito
from replay.reading.layouts.lastfm_1k import Lastfm1K
from replay.reading.layouts.lastfm_api import LastfmApi
from replay.reading.layouts.lastfm_to_csv import LastfmToCsv
from replay.reading.layouts.lastfm_uts import LastfmUts
from replay.reading.layouts.lastfmstats import Lastfmstats
from replay.reading.layouts.listenbrainz import ListenBrainz
from replay.reading.layouts.maloja import Maloja
from replay.reading.layouts.scrobbler_log import ScrobblerLog
from replay.reading.layouts.spotify_basic import SpotifyBasic
from replay.reading.layouts.spotify_extended import SpotifyExtended
from replay.reading.layouts.spotify_lists import SpotifyLists
from replay.reading.layouts.youtube_music import YouTubeMusic
from replay.reading.table import PLAIN_TABLE, FileSample, Layout

# The first that claims a file has it.
LAYOUTS = (
    Maloja(),
    Koito(),
    LastfmApi(),
    Lastfmstats(),
    AppleMusic(),
    YouTubeMusic(),
    Exportify(),
    SpotifyLists(),
    SpotifyExtended(),
    SpotifyBasic(),
    LastfmUts(),
    ListenBrainz(),
    Lastfm1K(),
    ScrobblerLog(),
    LastfmToCsv(),
    PLAIN_TABLE,
)


def layout_of(header: Iterable[str], envelope: Collection[str] = ()) -> Layout:
    sample = FileSample(set(map(plain_name, header)), envelope)
    return next(layout for layout in LAYOUTS if layout.is_mine(sample))
