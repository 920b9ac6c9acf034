"""Fixtures for the tests that need a real broker or real workers."""

import secrets

import pytest

from streamer.garbage import collect_rarely
from tests.support.broker import Broker
from tests.support.worker import Worker
from topics.settings import KafkaSettings

collect_rarely()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One broker for all tests. A test that stops a broker starts its own."""
    with Broker(tmp_path_factory.mktemp("kafka"), "log.cleaner.backoff.ms=200") as running:
        yield running


@pytest.fixture
def kafka():
    """Topic names and a group that no other test uses."""
    return KafkaSettings().under(f"test-{secrets.token_hex(4)}")


@pytest.fixture
def new_worker(tmp_path):
    """Makes Workers that are not yet started, each with its own folder, and kills them after."""
    made = []

    def make(*flags, data=None, **settings):
        made.append(Worker(data or tmp_path / f"worker-{len(made)}", *flags, **settings))
        return made[-1]

    yield make
    for worker in made:
        worker.kill()
