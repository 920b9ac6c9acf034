"""Real `segue serve` processes, embedded or on Kafka."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.broker import ROOT, wait_until
from topics.settings import KafkaSettings

SEGUE = [sys.executable, "-m", "streamer"]
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def environment(kafka=None, **settings):
    """Variables for a `segue` process: `after_timeout=1` gives SEGUE_AFTER_TIMEOUT=1."""
    if kafka is not None:
        settings |= {f"kafka_{name}": getattr(kafka, name) for name in kafka.__struct_fields__}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SEGUE_")}
    given = {f"SEGUE_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
    return inherited | given | {"PYTHONPATH": str(ROOT)}


class Worker:
    """A worker on a free port. After a stop or a kill, `start` runs it again on the same folder."""

    def __init__(self, data, *flags, broker=None, kafka: KafkaSettings | None = None, **settings):
        self.data = Path(data)
        self.flags = flags
        self.environment = environment(kafka, broker=broker, **settings)
        self.process = self.url = None
        self._log = self.data.with_name(f"{self.data.name}.log")

    def launch(self, *flags, **popen):
        """Start the process, and wait for nothing."""
        command = [*SEGUE, "serve", "--port=0", f"--data={self.data}", *self.flags, *flags]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=self.environment, **popen
            )
        return self

    def start(self, *flags, **popen):
        return self.launch(*flags, **popen).wait_ready()

    def wait_listening(self):
        def address():
            assert self.process.poll() is None, self.log
            path = self.data / "worker.json"
            found = json.loads(path.read_text()) if path.exists() else {}
            return found.get("pid") == self.process.pid and found

        # The first start on a machine compiles the kernels.
        found = wait_until(address, "the worker to listen", seconds=600)
        self.url, self.token = found["url"], found["token"]
        return self

    def wait_ready(self):
        self.wait_listening()
        self.wait_for(self.is_ready, "readiness")
        return self

    def wait_for(self, condition, what="a condition"):
        def holds():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(holds, what)

    def wait_for_plays(self, count):
        self.wait_for(lambda: self.stats()["plays"] >= count, f"{count} plays")

    def wait_for_position(self, after):
        asked = {"after": after}
        self.wait_for(lambda: self.call("/v1/recommendations", asked)[0] == 200, f"offset {after}")

    def stop(self):
        """SIGTERM, and a clean exit."""
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(120) == 0, self.log

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        """SIGSTOP, and return once it has taken effect."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def refusal(self):
        """The last words of a worker that must exit with an error, and without a traceback."""
        assert self.process.wait(120) == 1, self.log
        assert "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]

    @property
    def log(self):
        return self._log.read_text()

    def call(self, path, body=None):
        """GET, or POST a body as JSON. Gives the status, and the answer as JSON or text."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        try:
            response = _direct.open(
                urllib.request.Request(self.url + path, data, headers), None, 60
            )
        except urllib.error.HTTPError as error:
            response = error
        with response:
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else response.read().decode()

    def ok(self, path, body=None):
        status, answer = self.call(path, body)
        assert status == 200, answer
        return answer

    def is_ready(self):
        return self.call("/ready")[0] == 200

    def stats(self):
        return self.ok("/v1/stats")

    def digest(self):
        return self.ok("/v1/stats?digest=1")["digest"]

    def metric(self, name, **labels):
        """The sum of a metric's samples that have these labels."""
        families = text_string_to_metric_families(self.ok("/metrics"))
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )
