"""Writing lists for players and spreadsheets, and exports that `read_history` reads back."""

import csv
import gzip
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import msgspec

from state.store.disk import whole_file
from topics.errors import SegueError
from topics.messages import Message
from topics.requests import Recommendation

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_CSV_TEXT = ("track_id", "artist", "title", "album", "uri", "location")
_MESSAGES_A_BLOCK = 2000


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


def json_lines(messages: Iterable[Message]) -> Iterator[bytes]:
    """Messages as JSON Lines, in blocks of whole lines."""
    encode, remaining = msgspec.json.Encoder().encode_lines, iter(messages)
    while block := list(islice(remaining, _MESSAGES_A_BLOCK)):
        yield encode(block)


def write_export(path: Path, blocks: Iterable[bytes], replace: bool = True) -> int:
    """Write JSON Lines, gzipped if the name ends in `.gz`, and return how many.

    The file appears whole or not at all, and only its owner may read it.
    """
    lines, packed = 0, path.suffix.lower() == ".gz"
    try:
        with (
            whole_file(path, replace=replace) as file,
            gzip.open(file, "wb", compresslevel=3) if packed else nullcontext(file) as out,
        ):
            for block in blocks:
                out.write(block)
                lines += block.count(b"\n")
    except OSError as problem:
        raise SegueError(f"cannot write {path}: {problem.strerror or problem}") from None
    return lines
