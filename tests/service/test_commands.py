"""`segue serve --demo`, the scratch worker and scripts/kafka, as a user meets them."""

import json
import re
import socket
import subprocess
import sys

import pytest

from streamer.kafka.scratch import scratch_worker
from streamer.settings import load_settings
from tests.support.broker import ROOT, wait_until
from tests.support.logs import NOW, checked, random_messages
from tests.support.traffic import plays
from topics.errors import InvalidRequest
from topics.requests import to_json
from topics.validation import check_request


def test_the_demo_prints_a_request_that_works(new_worker):
    worker = new_worker("--demo").start()
    assert "invented" in worker.log
    url, body = re.search(r"curl (\S+) .* -d '(.*)'", worker.log).groups()
    assert len(worker.ok(url.removeprefix(worker.url), json.loads(body))["tracks"]) == 5

    port = worker.url.rpartition(":")[2]
    assert "Choose another --port" in new_worker().launch(f"--port={port}").refusal()


def test_a_scratch_worker_answers_as_the_engine_does_and_leaves_nothing(broker):
    from scoring.engine import Engine

    settings = load_settings(broker=broker.address, engine={"knn": {"neighbours": 3}})
    engine, topics = Engine(settings.engine), broker.topics()
    with scratch_worker(settings) as worker:
        for round_ in range(20):
            batch = checked(plays(6000) if round_ == 5 else random_messages(round_, 40))
            worker.apply(batch)
            engine.apply(batch)
            for user in ("ana", "user1"):
                request = check_request({"user": user, "explain": True}, NOW)
                assert to_json(worker.recommend(request)) == to_json(engine.recommend(request))
        with pytest.raises(InvalidRequest):
            worker.recommend(check_request({"model": "nonesuch"}, NOW))
        scratch = {name for name in broker.topics() - topics if not name.startswith("__")}
    assert len(scratch) == 4 and all(name.startswith("segue-replay-") for name in scratch)
    wait_until(lambda: not scratch & broker.topics(), "the scratch topics to go")


def test_the_kafka_script_refuses_in_one_line(tmp_path):
    def refusal(*flags, **options):
        command = [sys.executable, ROOT / "scripts" / "kafka", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == 1
        [line] = done.stderr.splitlines()
        return line

    assert "needs Java 25" in refusal(env={"PATH": str(tmp_path)})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another" in refusal(f"--port={taken.getsockname()[1]}")
