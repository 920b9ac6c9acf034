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
    """An extended M3U list of the tracks that have a location."""
    lines = ["#EXTM3U"]
    for track in tracks:
        name = " - ".join(filter(None, [track.artist, track.title or track.track_id]))
        name = _CONTROLS.sub(" ", name)
        if (location := track.location) and not _CONTROLS.search(location):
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
