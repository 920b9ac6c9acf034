"""A generated history for trying Segue. Every artist, album, track and listener is invented."""

import random
from collections.abc import Iterator
from typing import Any

from state.facts.batch import Batch, batch_of
from topics.validation import check_message

NOTICE = "Demo data: the artists, tracks and listeners are invented, and the plays are generated."

# Neighbours in this order share listeners.
_GENRES = {
    "folk": ["Orla Fennwick", "The Barleymow Almanac", "Tamsin & the Weirs", "Old Quillon"],
    "dream pop": ["Velvet Isobar", "Moth Orchard Motel", "Lumen Harbour Club", "Pale Semaphore"],
    "post-punk": ["Gravel Parliament", "The Tin Deputies", "Static Curfew", "Nightbus Verdict"],
    "electronic": ["Kilovolt Garden", "Ødegrid", "Phase Lantern", "Modular Heron"],
    "hip hop": ["MC Tramline", "Quartz Okoro", "Ledger & Loop", "Sable Metric"],
    "jazz": ["Inés Marlovane Trio", "Blue Tangent Quintet", "Otis Vandermere", "Café Meridiem"],
}
_MOODS = ["mellow", "upbeat", "melancholy", "late night"]
_FIRST_WORDS = (
    "Amber Borrowed Copper Distant Early Folded Glass Hollow Idle Late Little Narrow Northern"
    " Open Paper Quiet Restless Salt Second Silver Slow Sunday Thin Violet Waking Winter"
)
_SECOND_WORDS = (
    "Arcade Atlas Balcony Bridges Compass Current Daylight Engines Ferry Fields Harvest Islands"
    " Letters Lights Orbit Postcard Radio Rooftops Signal Station Streets Tide Weather Windows"
)
LISTENERS = ["ana", "ben", "cleo", "dev", "emil", "fay", "gus", "hana", "ivo", "june", "kai", "lou"]
_ALBUMS, _TRACKS, _DAYS, _DAY = 2, 8, 45, 86400

_Track = dict[str, Any]
_Album = list[_Track]


def demo_messages(now: float) -> list[dict[str, Any]]:
    """Some 10,000 plays over the six weeks before today, with tags and follows.

    A day's plays depend on its date alone, so loading the demo again adds only the new days.
    """
    albums = _catalogue()
    messages: list[dict[str, Any]] = [
        {"type": "tags", "artist": artist, "tags": {genre: 3, _MOODS[place]: 1, "invented": 0.1}}
        for genre, artists in _GENRES.items()
        for place, artist in enumerate(artists)
    ]
    messages += [
        {"type": "follow", "user": user, "friend": LISTENERS[place - len(_GENRES)]}
        for place, user in enumerate(LISTENERS)
    ]
    today = int(now) // _DAY
    plays = [
        play
        for user in LISTENERS
        for day in range(today - _DAYS, today)
        for play in _day_of(user, day, albums)
    ]
    return messages + sorted(plays, key=lambda play: play["played_at"])


def demo_batch(now: float) -> Batch:
    return batch_of([check_message(message, now) for message in demo_messages(now)])


def _catalogue() -> list[list[_Album]]:
    """Each genre's albums."""
    dice = random.Random("catalogue")
    names = [f"{a} {b}" for a in _FIRST_WORDS.split() for b in _SECOND_WORDS.split()]
    dice.shuffle(names)

    def album(artist: str) -> _Album:
        shared = {"artist": artist, "album": names.pop()}
        return [
            shared | {"title": names.pop(), "duration_ms": dice.randint(150, 330) * 1000}
            for _ in range(_TRACKS)
        ]

    return [[album(a) for a in artists for _ in range(_ALBUMS)] for artists in _GENRES.values()]


def _day_of(user: str, day: int, catalogue: list[list[_Album]]) -> Iterator[dict[str, Any]]:
    place = LISTENERS.index(user)
    taste, dice = random.Random(user), random.Random(f"{user} {day}")
    # A home genre, some albums of the next one, and a few of the one before.
    shelves = [
        taste.sample(catalogue[(place + step) % len(catalogue)], size)
        for step, size in ((0, 6), (1, 4), (-1, 2))
    ]
    likes_albums = taste.uniform(0.2, 0.6)
    for hour in (7 + place % 3, 13, 18 + place % 4):
        if dice.random() < 0.3:
            continue
        at = day * _DAY + hour * 3600 + dice.randrange(1800)
        shelf = dice.choices(shelves, [6, 3, 1])[0]
        for track in _session(shelf, dice.random() < likes_albums, dice):
            skipped = dice.random() < 0.05
            ms_played = dice.randint(3, 20) * 1000 if skipped else track["duration_ms"]
            yield {"user": user, "played_at": at, **track, "ms_played": ms_played}
            at += ms_played // 1000 + 1


def _session(shelf: list[_Album], in_order: bool, dice: random.Random) -> list[_Track]:
    """An album from its start, or a shuffle that leans to favourite albums and their singles."""
    favour = [1 / rank for rank in range(1, len(shelf) + 1)]
    if in_order:
        return dice.choices(shelf, favour)[0][: dice.randint(5, _TRACKS + 2)]
    singles = [4, 8, 1, 3, 1, 2, 1, 1]
    mix = [dice.choices(album, singles)[0] for album in dice.choices(shelf, favour, k=14)]
    return list({track["title"]: track for track in mix}.values())
