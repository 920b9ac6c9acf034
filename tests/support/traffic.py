"""Invented plays for workers, and the state that they should lead to."""

import asyncio
import random

from state.facts.batch import batch_of
from topics import Client
from topics.validation import check_message

START = 1_600_000_000


def plays(count, first=0, users=40):
    """Plays `first` and onwards of an endless log, in which each is distinct."""
    dice = random.Random(first)
    return [
        {
            "user": f"user{number % users}",
            "played_at": START + number // users * 200 + number // (users * 15) * 5000,
            "track_id": f"t{(track := int(2000 * dice.random() ** 3))}",
            "artist": f"Artist {track // 8}",
        }
        for number in range(first, first + count)
    ]


def engine_after(messages):
    """An undisturbed engine that has applied these messages."""
    from scoring.engine import Engine

    engine = Engine()
    engine.apply(batch_of([check_message(message, 2 * START) for message in messages]))
    return engine


def publish(broker, kafka, messages):
    async def send():
        async with Client(broker.address, kafka, timeout=60) as client:
            return await client.publish(messages)

    return asyncio.run(send())
