"""Killing a worker while plays arrive."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from typing import NamedTuple

from tests.support.broker import wait_until
from tests.support.traffic import plays

CHUNK = 500


class Kills(NamedTuple):
    acknowledged: list[dict]
    # The chunk that came next, which the worker may hold in whole, in part or not at all.
    unacknowledged: list[dict]
    checkpoints_cut_short: int


def chunk(number):
    """Plays, a few of them late or repeated. The forget brings on a checkpoint."""
    fresh = plays(CHUNK, number * CHUNK)
    late = [play | {"played_at": play["played_at"] - 3100} for play in fresh[:5]]
    visitor = [play | {"user": f"visitor{number}"} for play in fresh[:200:40]]
    forget = {"type": "forget", "user": f"visitor{number - 2}"}
    return [*fresh, *late, *fresh[-3:], *visitor, forget]


def kill_repeatedly(worker, send, kills, seed):
    """kill -9 a worker in turn at a random moment and during a checkpoint, while `send` feeds it.

    A chunk is sent again only if it was not acknowledged. The worker must log at debug level.
    """
    dice, done, listening = random.Random(seed), threading.Event(), threading.Event()
    acknowledged = []

    def feed():
        while not done.wait(0.02):
            if listening.is_set():
                with suppress(OSError, HTTPException):
                    send(messages := chunk(len(acknowledged)))
                    acknowledged.append(messages)
                    # A worker that has requests to answer stretches its checkpoints out.
                    worker.call("/v1/recommendations", {"user": "user1"})

    def wait_for_a_chunk():
        count = len(acknowledged)
        wait_until(lambda: len(acknowledged) > count or feeding.done(), "an acknowledgement")
        if feeding.done():
            feeding.result()

    cut_short = 0
    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            for kill in range(kills):
                worker.launch().wait_listening()
                listening.set()
                wait_for_a_chunk()
                if kill % 2:
                    _freeze_in_a_checkpoint(worker, dice)
                else:
                    time.sleep(dice.random())
                listening.clear()
                worker.kill()
                cut_short += _is_in_a_checkpoint(worker)
        finally:
            done.set()
        feeding.result()
    messages = [message for each in acknowledged for message in each]
    return Kills(messages, chunk(len(acknowledged)), cut_short)


def _is_in_a_checkpoint(worker):
    log = worker.log
    return log.count("Checkpoint started") > log.count("Checkpoint written")


def _freeze_in_a_checkpoint(worker, dice):
    """A frozen worker cannot finish its checkpoint between the last look and the kill."""

    def is_frozen_in_one():
        if not _is_in_a_checkpoint(worker):
            return False
        time.sleep(dice.uniform(0, 0.02))
        worker.freeze()
        if not (caught := _is_in_a_checkpoint(worker)):
            worker.thaw()
        return caught

    wait_until(is_frozen_in_one, "a checkpoint", pause=0.002)
