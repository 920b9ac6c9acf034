"""Small random logs that are dense in duplicates, late plays and other facts."""

import random

from state.facts.batch import batch_of
from topics.validation import check_message, check_request

START = 1_700_000_000
NOW = START + 1_000_000
USERS = ["ana", "ben", "cleo"]


def random_messages(seed, count):
    dice = random.Random(seed)

    def track():
        number = dice.randrange(12)
        return {"track_id": f"t{number}", "artist": f"Artist {number % 4}"}

    def message():
        user, friend = dice.sample(USERS, 2)
        at = START + dice.randrange(4) * 20_000 + dice.randrange(15) * 200
        play = {"user": user, "played_at": at, **track()}
        weighted = [
            (60, play),
            (8, play | {"ms_played": 4000, "duration_ms": 200_000}),
            (5, play | {"played_at": at + 40, "source": "phone"}),
            (5, play | {"session": "party", "autoplay": True}),
            (3, play | {"type": "playing_now"}),
            (4, {"type": "track", **track(), "title": "Named", "tags": [f"tag{at % 3}"]}),
            (4, {"type": "playlist", "id": at % 3, "user": user, "tracks": [track(), track()]}),
            (3, {"type": "follow", "user": user, "friend": friend}),
            (1, {"type": "forget", "user": user}),
        ]
        weights, choices = zip(*weighted, strict=True)
        return dice.choices(choices, weights)[0]

    return [message() for _ in range(count)]


def checked(messages):
    return batch_of([check_message(message, NOW) for message in messages])


def observed(engine):
    """An engine's digest and counts, and every model's answers."""
    from scoring.models import MODELS

    asks = [{"user": user} for user in USERS] + [{"recent": ["t1", "t2"]}]
    at = START + 63_000
    requests = [check_request(ask | {"model": model}, at) for ask in asks for model in MODELS]
    return engine.digest(), engine.stats(), [engine.recommend(request) for request in requests]
