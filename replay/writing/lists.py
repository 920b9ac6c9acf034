"""Recommended tracks as a list for a player or a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

from topics.requests import Recommendation

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_CSV_TEXT = ("track_id", "artist", "title", "album", "uri", "location")


def to_m3u(tracks: Iterable[Recommendation]) -> str:
    """An extended M3U list. A track with nothing that a player could open is a comment."""
    lines = ["#EXTM3U"]
    for track in tracks:
        name = " - ".join(filter(None, [track.artist, track.title or track.track_id]))
        name = _CONTROLS.sub(" ", name)
        # An MBID is no address, but `spotify:track:…` is.
        location = track.location or (track.uri if ":" in (track.uri or "") else None)
        if not location or _CONTROLS.search(location):
            lines.append(f"# no location: {name}")
        else:
            lines += [f"#EXTINF:-1,{name}", "./" * location.lstrip().startswith("#") + location]
    return "\n".join(lines) + "\n"


def to_csv(tracks: Iterable[Recommendation]) -> str:
    """A table in which text that a spreadsheet would run as a formula has a `'` before it."""
    text = io.StringIO()
    # Quoted text stays in one cell also where the spreadsheet splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(["rank", *_CSV_TEXT, "score", "reasons"])
    for rank, track in enumerate(tracks, 1):
        cells = [_as_text(getattr(track, field) or "") for field in _CSV_TEXT]
        writer.writerow([rank, *cells, track.score, _as_text("; ".join(track.reasons or []))])
    return text.getvalue()


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell
