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
    "plays.csv": lambda plays, path: _table(plays).write_csv(path),
    "plays.csv.gz": _gzipped_csv,
    "plays.jsonl": lambda plays, path: _table(plays).write_ndjson(path),
    "plays.parquet": lambda plays, path: plays.write_parquet(path),
}
