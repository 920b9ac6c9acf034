"""Engines with a small window, and what they hold in plain terms."""

from collections import Counter
from itertools import accumulate

from msgspec.structs import replace

from state.facts.batch import messages_of
from tests.support.engines import START, answers, ask, settings_of
from tests.support.random_logs import USERS, messy_log
from topics.messages import Horizon
from topics.requests import to_json

SLOT = 300


def windowed(plays=40):
    return settings_of(tables={"window_plays": plays})


def long_log(random, forgets=True):
    """A messy log in which most tracks, and some artists, are played for a while only."""
    log = messy_log(random, forgets=forgets)
    for message in log:
        if "played_at" in message and message["track_id"] > "t3":
            era = max(0, message["played_at"] - START) // 60_000
            message["track_id"] += f" of era {era}"
            if message["artist"] == "Artist 4":
                message["artist"] += f" of era {era}"
    return log


def plain_horizon(times, window):
    """The roundest slot from the last with over `window` plays to that with over 7/8 of it."""
    counts = sorted(Counter(time // SLOT for time in times).items(), reverse=True)
    totals = list(zip(counts, accumulate(count for _, count in counts), strict=True))
    first, last = (
        next((slot for (slot, _), total in totals if total > plays), 0)
        for plays in (window, window - window // 8)
    )
    return SLOT * max(range(first, last + 1), key=lambda it: it & -it) if first else 0


def facts_of(engine):
    messages = (message for batch in engine.export() for message in messages_of(batch))
    return sorted(to_json(it) for it in messages if not isinstance(it, Horizon))


def counts_of(engine):
    stats = engine.stats()
    return stats.plays, stats.skips, stats.users, stats.held_users


def personal(engine):
    lists = {
        (user, model, mode): to_json(ask(engine, user=user, model=model, mode=mode, n=60))
        for user in USERS
        for model, mode in [("hybrid", "next"), ("hybrid", "radio"), ("paper", "next")]
    }
    return lists | {user: replace(it, plays=0) for user in USERS if (it := engine.profile(user))}


def outcome(engine):
    """Without the counts of plays, which a duplicate astride a horizon can raise by one."""
    return {"digest": engine.digest(), **personal(engine), **answers(engine)}
