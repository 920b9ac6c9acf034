"""Writes plays (user, played_at, artist, title) in each layout that `segue import` reads."""

import gzip
import zipfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

PLAYED_MS = 30_000
_at = pl.col("played_at")
_start = pl.from_epoch(_at)
_end = pl.from_epoch(_at + PLAYED_MS // 1000)
_ISO = "%Y-%m-%dT%H:%M:%SZ"
_blank = pl.lit(None, pl.String)


def _table(plays: pl.DataFrame) -> pl.DataFrame:
    return plays.select("user", _start.dt.strftime(_ISO), "artist", "title")


def _spotify_extended(plays: pl.DataFrame, path: Path) -> None:
    rows = plays.select(
        ts=_end.dt.strftime(_ISO),
        platform=pl.lit("linux"),
        ms_played=pl.lit(PLAYED_MS),
        ip_addr=pl.lit("192.0.2.7"),
        master_metadata_track_name="title",
        master_metadata_album_artist_name="artist",
        master_metadata_album_album_name=_blank,
        episode_name=_blank,
        reason_end=pl.lit("trackdone"),
        skipped=False,
        incognito_mode=False,
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, part in enumerate(rows.iter_slices(16_000)):
            archive.writestr(f"Streaming_History_Audio_{number:03}.json", part.write_json())


def _spotify_basic(plays: pl.DataFrame, path: Path) -> None:
    plays.select(
        endTime=_end.dt.strftime("%Y-%m-%d %H:%M"),
        artistName="artist",
        trackName="title",
        msPlayed=pl.lit(PLAYED_MS),
    ).write_json(path)


def _lastfm_uts(plays: pl.DataFrame, path: Path) -> None:
    plays.reverse().select(
        uts=_at, utc_time=_start.dt.strftime("%d %b %Y, %H:%M"), artist="artist", track="title"
    ).write_csv(path, quote_style="always")


def _lastfm_to_csv(plays: pl.DataFrame, path: Path) -> None:
    plays.reverse().select(
        "artist", _blank, "title", _start.dt.strftime("%d %b %Y %H:%M")
    ).write_csv(path, include_header=False)


def _lastfmstats(plays: pl.DataFrame, path: Path) -> None:
    scrobbles = pl.struct(track="title", artist="artist", date=_at * 1000).implode()
    plays.select(username=pl.first("user"), scrobbles=scrobbles).write_ndjson(path)


def _listenbrainz(plays: pl.DataFrame, path: Path) -> None:
    details = pl.struct(duration_ms=pl.lit(PLAYED_MS))
    track = pl.struct(track_name="title", artist_name="artist", additional_info=details)
    plays.select(listened_at=_at, track_metadata=track).write_ndjson(path)


def _unquoted(rows: pl.DataFrame) -> str:
    return rows.write_csv(include_header=False, separator="\t", quote_style="never")


def _scrobbler_log(plays: pl.DataFrame, path: Path) -> None:
    rows = plays.select(
        "artist", _blank, "title", number=1, seconds=PLAYED_MS // 1000, rating=pl.lit("L"), at=_at
    )
    path.write_text(f"#AUDIOSCROBBLER/1.1\n#TZ/UTC\n{_unquoted(rows)}", encoding="utf-8")


def _lastfm_1k(plays: pl.DataFrame, path: Path) -> None:
    rows = _table(plays).reverse().insert_column(2, _blank).insert_column(4, _blank.alias("mbid"))
    path.write_text(_unquoted(rows), encoding="utf-8")


def _apple_music(plays: pl.DataFrame, path: Path) -> None:
    columns = {
        "Artist Name": pl.col("artist"),
        "Content Name": pl.col("title"),
        "End Reason Type": pl.lit("NATURAL_END_OF_TRACK"),
        "Event Start Timestamp": _start.dt.strftime(_ISO),
        "Event End Timestamp": _end.dt.strftime(_ISO),
        "Play Duration Milliseconds": pl.lit(PLAYED_MS),
    }
    plays.select(**columns).write_csv(path)


def _youtube_music(plays: pl.DataFrame, path: Path) -> None:
    plays.reverse().select(
        header=pl.lit("YouTube Music"),
        title="Watched " + pl.col("title"),
        titleUrl=pl.lit("https://music.youtube.com/watch?v=1"),
        subtitles=pl.concat_list(pl.struct(name=pl.col("artist") + " - Topic")),
        time=_start.dt.strftime(_ISO),
    ).write_json(path)


def _maloja(plays: pl.DataFrame, path: Path) -> None:
    track = pl.struct(artists=pl.concat_list("artist"), title="title")
    plays.select(maloja=1, scrobbles=pl.struct(time=_at, track=track).implode()).write_ndjson(path)


def _koito(plays: pl.DataFrame, path: Path) -> None:
    track, artist = (
        pl.struct(aliases=pl.concat_list(pl.struct(alias=it, is_primary=True)))
        for it in ("title", "artist")
    )
    listen = pl.struct(
        listened_at=_start.dt.strftime(_ISO), track=track, artists=pl.concat_list(artist)
    )
    plays.select(listens=listen.implode()).write_ndjson(path)


def _lastfm_api(plays: pl.DataFrame, path: Path) -> None:
    artist, date = pl.struct(pl.col("artist").alias("#text")), pl.struct(uts=_at)
    track = pl.struct(artist=artist, name="title", mbid=_blank, streamable=0, date=date)
    pages = plays.reverse().group_by(page=pl.int_range(pl.len()) // 200, maintain_order=True)
    about = pl.struct(user=pl.first("user")).alias("@attr")
    pages.agg(about, track=track).write_json(path)


def _gzipped_csv(plays: pl.DataFrame, path: Path) -> None:
    path.write_bytes(gzip.compress(_table(plays).write_csv().encode(), compresslevel=1))


WRITERS: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    "spotify-extended.zip": _spotify_extended,
    "spotify-basic.json": _spotify_basic,
    "lastfm-uts.csv": _lastfm_uts,
    "lastfm-to-csv.csv": _lastfm_to_csv,
    "lastfmstats.json": _lastfmstats,
    "listenbrainz.jsonl": _listenbrainz,
    "scrobbler.log": _scrobbler_log,
    "lastfm-1k.tsv": _lastfm_1k,
    "apple-music.csv": _apple_music,
    "youtube-music.json": _youtube_music,
    "maloja.json": _maloja,
    "koito.json": _koito,
    "lastfm-api.json": _lastfm_api,
    "plays.csv": lambda plays, path: _table(plays).write_csv(path),
    "plays.csv.gz": _gzipped_csv,
    "plays.jsonl": lambda plays, path: _table(plays).write_ndjson(path),
    "plays.parquet": lambda plays, path: plays.write_parquet(path),
}
