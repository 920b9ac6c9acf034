"""Spotify's extended history: `Streaming_History_Audio_*.json` or `endsong_*.json`."""

from collections.abc import Mapping

from replay.reading.table import FileSample, FileTable, Layout


class SpotifyExtended(Layout):
    source = "spotify-extended"
    personal = True
    utc = True
    to_the_second = True
    own_names: Mapping[str, str] = {
        "ended_at": "ts",
        "episode": "episodename",
        "audiobook": "audiobooktitle",
    }

    def is_mine(self, sample: FileSample) -> bool:
        return sample.columns >= {"ts", "mastermetadatatrackname"}

    def leave_out_non_plays(self, table: FileTable) -> None:
        spoken = table.filled("episode") | table.filled("audiobook")
        table.leave_out("a podcast or an audiobook", spoken)
