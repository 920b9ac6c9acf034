from contextlib import contextmanager

import pytest

from tests.support.http import token_for, unique
from tests.support.worker import Worker
from topics.settings import KafkaSettings


@contextmanager
def serving(folders, *flags, **settings):
    worker = Worker(folders.mktemp("web") / "data", *flags, **settings)
    try:
        yield worker.start()
        assert "Traceback" not in worker.log
        assert "segue_" not in worker.log, "a token reached the log"
        assert worker.token not in worker.log
    finally:
        worker.kill()


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """Embedded, on loopback, with the default settings. Make no token for it."""
    with serving(tmp_path_factory, log_level="debug") as worker:
        yield worker
        assert not (worker.data / "tokens.json").exists()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """The same, for tests that make tokens."""
    with serving(tmp_path_factory, log_level="debug") as worker:
        token_for(worker, "someone")
        yield worker


@pytest.fixture(scope="session")
def guarded(tmp_path_factory, broker):
    """On Kafka, and asking for tokens."""
    kafka = KafkaSettings().under(unique("web"))
    with serving(
        tmp_path_factory, "--require-tokens", broker=broker.address, kafka=kafka
    ) as worker:
        worker.kafka = kafka
        yield worker


@pytest.fixture(params=["home", "guarded"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def user():
    return unique("ana")
