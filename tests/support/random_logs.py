"""Invented logs, small enough to state plainly and crowded enough for things to collide."""

from tests.support.engines import START

USERS = ["ana", "ben", "cleo", "dev"]
TRACKS = [f"t{number}" for number in range(24)]
ARTISTS = [f"Artist {number}" for number in range(6)]
TAGS = ["folk", "jazz", "loud", "slow", "live"]


def some_track(random):
    """The first tracks are the most popular, and every eighth has no artist."""
    number = int(len(TRACKS) * random.random() ** 2)
    artist = None if number % 8 == 7 else ARTISTS[number % len(ARTISTS)]
    return {"track_id": TRACKS[number], "artist": artist}


def some_playlist(random):
    return {
        "type": "playlist",
        "id": f"list {random.randrange(5)}",
        "user": random.choice([None, *USERS[:2]]),
        "tracks": [some_track(random) for _ in range(random.randrange(9))],
    }


def some_tags(random):
    tags = {tag: random.randint(1, 5) for tag in random.sample(TAGS, random.randrange(4))}
    named = random.choice([{"track_id": random.choice(TRACKS)}, {"artist": random.choice(ARTISTS)}])
    return {"type": "tags", "tags": tags, **named}


def some_follow(random):
    user, friend = random.sample(USERS, 2)
    return {"type": random.choice(["follow", "follow", "unfollow"]), "user": user, "friend": friend}


def some_declaration(random):
    artist = random.choice([None, *ARTISTS, "A Newcomer"])
    return {"type": "track", "track_id": random.choice([*TRACKS, "unplayed"]), "artist": artist}


def tidy_log(random, plays=150, playlists=0):
    """Plays in order and at different times, with a few skips, tags and follows."""
    log, time = [], START
    while len(log) < plays:
        user = random.choice(USERS)
        time += random.choice([2000, 20_000, 86_400])
        for _ in range(random.randint(1, 10)):
            time += random.randint(100, 400)
            skipped = random.random() < 0.05
            log.append({"user": user, "played_at": time, "skipped": skipped, **some_track(random)})
    for play in log[-1:]:
        play["skipped"] = False  # or it would be left out of the answers
    log += [some_playlist(random) | {"id": number} for number in range(playlists)]
    return log + [make(random) for make in (some_tags, some_follow) for _ in range(10)]


def _reports(random, user, time):
    """One play, and whatever players make of it."""
    play = {"user": user, "played_at": time, **some_track(random)}
    for chance, field, values in [
        (0.1, "artist", [None, "ARTIST 0", "Someone Else"]),
        (0.1, "skipped", [True, False]),
        (0.1, "ms_played", [0, 20_000, 30_000]),
        (0.1, "duration_ms", [20_000, 200_000]),
        (0.1, "autoplay", [True]),
        (0.15, "session", ["party", "gym"]),
        (0.3, "source", ["phone", "web"]),
    ]:
        if random.random() < chance:
            play[field] = random.choice(values)
    reports = [play]
    while random.random() < 0.25:
        later = {"played_at": time + random.choice([1, 5, 6, 45, 90, 91])}
        ending = {"ms_played": random.choice([5000, 180_000])}
        source = {"source": random.choice(["phone", "web"])}
        reports.append(play | random.choice([{}, ending, later, later | source, later | source]))
    if random.random() < 0.04:
        reports += [play | some_track(random) for _ in range(random.randint(2, 7))]
    return reports


def messy_log(random, plays=120, forgets=True):
    """With duplicates, resends, sources, skips, bulk stamps, late plays and every kind of fact."""
    log, times = [], dict.fromkeys(USERS, START)
    facts = [some_playlist, some_tags, some_follow, some_declaration]
    for _ in range(plays):
        user = random.choice(USERS[: random.randint(1, len(USERS))])
        times[user] += random.choice([0, 20, 60, 200, 200, 200, 200, 900, 1800, 1801, 50_000])
        late = random.randint(START, times[user]) if random.random() < 0.15 else None
        row_number = random.randrange(12) if random.random() < 0.1 else None
        log += _reports(random, user, row_number if row_number is not None else late or times[user])
        if random.random() < 0.25:
            log.append(random.choice(facts)(random))
        if forgets and random.random() < 0.01:
            log.append({"type": "forget", "user": user})
    return log


def album_run(random, length):
    """Some of 600 tracks, often in album order. "c0" is a hit, and some lack an artist."""
    number, tracks = 0, []
    for _ in range(length):
        jump = random.choice([0, random.randrange(12), random.randrange(600)])
        number = (number + 1) % 600 if tracks and random.random() < 0.55 else jump
        artist = None if number % 23 == 9 else f"Band {int((number / 3) ** 0.6)}"
        tracks.append({"track_id": f"c{number}", "artist": artist, "album": f"LP {number // 12}"})
    return tracks


def crowded_log(random):
    """Large enough for the hybrid's bounds: a crowd, a regular "ana", and ownerless playlists."""
    owners = ["ana"] * 45 + [f"fan {n}" for n in range(90) for _ in range(random.randint(2, 7))]
    log, time = [], START
    for user in random.sample(owners, len(owners)):
        time += random.choice([2000, 20_000, 86_400])
        length = 70 if random.random() < 0.04 else random.randint(2, 20 if user == "ana" else 9)
        skip_chance = random.choice([0, 0, 0, 0.1, 0.1, 0.8])
        for track in album_run(random, length):
            time += random.randint(100, 400)
            how = {"skipped": random.random() < skip_chance, "autoplay": random.random() < 0.15}
            log.append({"user": user, "played_at": time, **track, **how, "shuffle": time % 3 == 0})
    lists = [album_run(random, random.randint(2, 9)) for _ in range(200)]
    return log + [{"type": "playlist", "id": at, "tracks": it} for at, it in enumerate(lists)]


def cut(random, log, mean):
    """The log as batches of random sizes."""
    start = 0
    while start < len(log):
        stop = start + 1 + int(random.expovariate(1 / mean))
        yield log[start:stop]
        start = stop
