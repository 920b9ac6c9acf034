from replay.pacing import paced
from tests.support.histories import history_of
from tests.support.logs import START


def feed(seconds, speed, delay=0):
    """When each batch is sent, and its size, to a receiver that takes `delay` over each."""
    plays = [{"user": "ana", "played_at": START + at, "track_id": at} for at in seconds]
    waits, sent = [], []
    for batch in paced(history_of(plays).plays, speed, lambda: sum(waits), waits.append):
        sent.append((sum(waits), len(batch)))
        waits.append(delay)
    return sent


def test_plays_are_sent_as_they_fall_due():
    assert feed([0, 100, 100, 400], speed=100) == [(0, 1), (1, 2), (4, 1)]


def test_a_slow_receiver_catches_up():
    assert feed([0, 100, 200, 1000], speed=100, delay=3) == [(0, 1), (3, 2), (10, 1)]


def test_only_a_long_silence_is_cut_short():
    assert feed([0, 900_000], speed=1)[-1] == (1800, 1)
    assert feed([0, 900_000], speed=1000)[-1] == (10, 1)
    assert feed([0, 900_000], speed=100_000)[-1] == (9, 1)
