"""A real Kafka broker, run by scripts/kafka."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

ROOT = Path(__file__).resolve().parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what="a condition", seconds=120, pause=0.05):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


class Broker:
    """`address` is its HOST:PORT. It can be stopped and started again with its data."""

    def __init__(self, folder, *properties, port=None, join=None):
        self.folder = Path(folder)
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.properties = properties
        self.join = join
        self.process = None

    def launch(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, ROOT / "scripts" / "kafka", f"--port={self.port}"]
        command += [f"--data={self.folder}", *(f"--set={line}" for line in self.properties)]
        command += [f"--join={self.join.folder}"] if self.join else []
        # A short run spends less on the quick compiler than it would gain from the thorough one.
        variables = {"JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1"} | os.environ
        with (self.folder / "output.log").open("a") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=variables)

    def start(self):
        if self.process is None or self.process.poll() is not None:
            self.launch()
        admin = AdminClient(self.options())

        def is_up():
            assert self.process.poll() is None, (self.folder / "output.log").read_text()
            try:
                return admin.list_topics(timeout=0.5).brokers
            except KafkaException:
                return False

        wait_until(is_up, "Kafka to start", seconds=600)
        return self

    __enter__ = start

    def stop(self):
        self.process.terminate()
        self.process.wait(120)

    def kill(self, *_):
        self.process.kill()
        self.process.wait()

    __exit__ = kill

    def options(self, **more):
        """Settings for a confluent-kafka client."""
        basic = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}
        return basic | {key.replace("_", "."): value for key, value in more.items()}

    def admin(self):
        """Having met the brokers, it has dropped its first connection and all that waited on it."""
        admin = AdminClient(self.options())
        for _ in range(2):
            with suppress(KafkaException):
                admin.list_topics(timeout=30)
        return admin

    def topics(self):
        return set(self.admin().list_topics(timeout=30).topics)
