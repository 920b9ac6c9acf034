"""Invented logs of everything that an interface accepts: odd text, namesakes, rights and marks."""

from tests.support.engines import START

USERS = ["ana", "ben", 7, "~ana/x", "null", " ", "Ana\u2028\x00\r\n", "é" * 1024]
IDS = ["t1", "t2", 3, "3.0", -4, 10**30, int("9" * 1024), "NaN", '"[{', "name:0"]
ARTISTS = ["Heron", "HERON", "Various Artists", "[unknown]", "Ødegrid", "\u200b", "=1+1"]
TITLES = ["Tide", "Tide (feat. anyone)", "tide - 2011 Remaster", "Tide (live)", "[1]", "1e3", "\\"]
TEXTS = [None, None, "", " ", "One", "Two", "true", "{}", "\U0001f3b5\t", '"title": [']
TIMES = [
    0,
    1,
    2,
    40_000,
    20_240_304,
    START,
    START,
    START + 3,
    START + 60,
    START + 200,
    START + 9000,
]


def some_name(random):
    name = {
        "artist": random.choice(ARTISTS[: random.choice([2, 7])]),
        "title": random.choice(TITLES),
    }
    if random.random() < 0.5:
        name = {field: random.choice([value, value, None, ""]) for field, value in name.items()}
        name["track_id"] = random.choice(IDS)
    return name | {"album": random.choice(TEXTS), "uri": random.choice(TEXTS)}


def _maybe(random, chance, **choices):
    return {field: random.choice(it) for field, it in choices.items() if random.random() < chance}


def _tags(random):
    return random.choice([[], ["folk"], ["Folk", "folk", ""], {"jazz": 1e-9, "live": 3}])


def some_message(random, users, names):
    user, friend = random.sample(users, 2)
    name, mark = (
        random.choice(names),
        _maybe(random, 0.5, listener_sent_us=[0, 5, 2**53, START * 10**6]),
    )
    play = {"user": user, "played_at": random.choice(TIMES), **name} | mark
    play |= _maybe(
        random,
        0.25,
        ms_played=[0, 1.5, 29_999, 180_000, 2**31 - 1],
        duration_ms=[0, 20_000.5, 200_000],
        skipped=[True, False],
        autoplay=[True, False],
        shuffle=[True, False],
        session=["", 0, "party", "#0000000000000000", "playlist\nmix"],
        source=TEXTS,
        album=TEXTS,
    )
    rights = _maybe(
        random, 0.4, available=[True, False], regions=[[], ["*"], ["GB"], ["gb", "IE"], ["IE"]]
    )
    rights |= _maybe(random, 0.3, location=TEXTS, tags=[_tags(random)], duration_ms=[0, 1.5])
    rights |= _maybe(
        random, 0.6, disc=[0, 2], number=[0, 1, 9999], released=[1970, "2024-03", -1.5]
    )
    # Few contents, so that a playlist is often sent again unchanged.
    tracks = random.choice([[], names[:2], names[:2], names[1:6], [3, "t1", 3]])
    owner = random.choice([None, users[0], users[0], user])
    verdict = random.choice(["love", "ban", "unmark"])
    choices = [
        (30, play),
        (2, play | {"type": "playing_now"}),
        (
            6,
            {
                "type": "playlist",
                "id": random.choice(["mix", 1, 2]),
                "user": owner,
                "tracks": tracks,
            }
            | mark,
        ),
        (5, {"type": "track", **name, **rights}),
        (2, {"type": "tags", **name, "tags": _tags(random)}),
        (2, {"type": "tags", "artist": random.choice(ARTISTS), "tags": _tags(random)}),
        (3, {"type": "follow", "user": user, "friend": friend}),
        (2, {"type": "unfollow", "user": user, "friend": friend}),
        (4, {"type": verdict, "user": user, **random.choice(names[:3])}),
        (2, {"type": verdict, "user": user, "artist": random.choice(ARTISTS)}),
        (1, {"type": "forget", "user": user}),
    ]
    weights, messages = zip(*choices, strict=True)
    return random.choices(messages, weights)[0]


def odd_log(random, count=150):
    users = random.sample(USERS, random.choice([2, 3]))
    names = [some_name(random) for _ in range(random.choice([6, 25]))]
    return [some_message(random, users, names) for _ in range(count)]
