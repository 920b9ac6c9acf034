"""Plays of tracks whose ids name their artists."""

from state.tables import DAY
from tests.support.engines import START


def named(track):
    """A track's id is its artist's letter or name, a dash, and a number."""
    return {"track_id": track, "artist": track.split("-")[0], "title": f"Song {track}"}


def session(user, day, tracks, **fields):
    start = START + int(day * DAY)
    return [
        {"user": user, "played_at": start + 200 * at, **named(track), **fields}
        for at, track in enumerate(tracks.split() if isinstance(tracks, str) else tracks)
    ]


def crowd(tracks, size=12, **fields):
    return [play for n in range(size) for play in session(f"fan{n}", n, tracks, **fields)]
