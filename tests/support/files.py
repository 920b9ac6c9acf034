"""Small files of invented plays, and what the readers make of them."""

import io
import json
import zipfile

from replay.reading import ReadOptions, read_history

NOW = 1_750_000_000
NOON = 1_709_553_600  # 2024-03-04 12:00 UTC
HEADER = "user,played_at,artist,title\n"


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(*paths, **options):
    return read_history(paths, ReadOptions(**options), NOW)


def column(history, field):
    return [getattr(play, field) for play in history.plays.messages()]


def counts(history):
    return {reason: rows.count for reason, rows in history.left_out.items()}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def spotify_basic(*rows):
    keys = ("endTime", "trackName", "msPlayed")
    return json.dumps([dict(zip(keys, row, strict=True), artistName="Oda") for row in rows])
