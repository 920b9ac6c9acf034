"""The history in Spotify's account data: `StreamingHistory*.json`."""

from replay.reading.table import FileSample, FileTable, Layout


class SpotifyBasic(Layout):
    source = "spotify-basic"
    personal = True
    utc = True

    def is_mine(self, sample: FileSample) -> bool:
        return sample.columns >= {"endtime", "trackname", "msplayed"}

    def leave_out_non_plays(self, table: FileTable) -> None:
        unknown = table.text("artist") + table.text("title") == "Unknown ArtistUnknown Track"
        table.leave_out("a track that Spotify no longer knows", unknown)
