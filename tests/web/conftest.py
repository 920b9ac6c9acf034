import re
from contextlib import contextmanager
from itertools import product

import pytest

from tests.support.http import token_for, unique
from tests.support.subsonic import Supysonic, password_of, song_file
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


@pytest.fixture(scope="session")
def supysonic(tmp_path_factory):
    """Six artists' albums of eight songs, called "A1" to "F8"."""
    home = tmp_path_factory.mktemp("supysonic")
    for letter, number in product("ABCDEF", range(1, 9)):
        tags = {"artist": f"Bänd {letter}", "album": f"Album {letter}", "genres": ["Folk"]}
        path = home / "music" / letter / f"{number}.mp3"
        song_file(path, 60, title=f"{letter}{number}", track=number, **tags)
    server = Supysonic(home, "operator", *(f"user{n}" for n in range(12)))
    server.music, server.unused = home / "music", (f"user{n}" for n in range(12))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def proxy(tmp_path_factory, supysonic):
    """A worker in front of it."""
    account = {"subsonic_user": "operator", "subsonic_password": password_of("operator")}
    settings = account | {"log_level": "debug", "subsonic_sync_seconds": 1}
    with serving(tmp_path_factory, f"--subsonic={supysonic.url}", **settings) as worker:
        worker.wait_for(lambda: "The library has" in worker.log, "the library")
        yield worker
        stored = (it.read_bytes() for it in worker.data.rglob("*") if it.is_file())
        secret = re.compile(b"secret.{1,3}of|" + b"secret of".hex().encode())
        assert not any(map(secret.search, [worker.log.encode(), *stored]))


@pytest.fixture(params=["home", "guarded"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def user():
    return unique("ana")
