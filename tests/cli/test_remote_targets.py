"""The same commands give the same results through a worker and through Kafka."""

import json
from pathlib import Path

import pytest

from tests.support.broker import free_port
from tests.support.worker import environment

ASK = "recommend --json --user ana --at 1700000700 --seed 'Old Quillon - Salt Radio'"


@pytest.fixture
def expected(filled):
    return filled("stats --json").json(), filled(ASK).json()


def test_a_served_folder_is_reached_through_its_worker(segue, expected, new_worker, monkeypatch):
    monkeypatch.setattr("streamer.cli.targets.worker._LARGEST_BATCH", 100)
    worker = new_worker("--require-tokens", share_listening=True).start()
    served, url = f"--data {worker.data}", f"--url {worker.url}"
    assert segue(f"import history.csv {served} --json").json()["plays"] == 6
    assert (segue(f"stats --json {served}").json(), segue(f"{ASK} {served}").json()) == expected
    assert "Near matches" in segue(f"recommend --seed 'Old Quilon' {served}").refusal()
    assert "in use" in segue(f"rebuild {served}").refusal()

    assert "token" in segue(f"stats {url}").refusal()
    monkeypatch.setenv("SEGUE_TOKEN", segue(f"token ana {served}").out.strip())
    assert segue(f"{ASK} {url}").json() == expected[1]
    assert "operator" in segue(f"stats {url}").refusal()

    for line in (
        f"backup live.zip {served}",
        "restore live.zip --data restored",
        f"export live.jsonl {served}",
        "import live.jsonl --data imported",
    ):
        assert segue(line).status == 0
    for folder in ("restored", "imported"):
        assert segue(f"stats --json --data {folder}").json() == expected[0]

    assert segue(f"forget ben {served}").out == "Erased ben.\n"
    worker.kill()
    assert json.loads((worker.data / "worker.json").read_text())["url"] == worker.url
    assert segue(f"stats --json {served}").json()["plays"] == 4


def test_commands_go_through_kafka(segue, expected, new_worker, broker, kafka, monkeypatch):
    for name, value in environment(kafka).items():
        monkeypatch.setenv(name, value)
    through = f"--broker {broker.address}"
    assert "Plays sent to Kafka: 6" in segue(f"import history.csv {through}").out
    worker = new_worker(broker=broker.address, kafka=kafka).start()
    served = f"--data {worker.data}"
    assert (segue(f"stats --json {served}").json(), segue(f"{ASK} {through}").json()) == expected

    Path("more.csv").write_text("user,played_at,track_id\ncleo,1700000000,t1\n")
    assert segue(f"import more.csv {served}").status == 0
    assert worker.stats()["plays"] == 7
    assert "Sent to Kafka" in segue(f"forget ana {through}").out
    worker.wait_for(lambda: worker.stats()["plays"] == 3)
    worker.stop()
    assert "Kafka feeds" in segue(f"import more.csv {served}").refusal()
    assert segue(f"stats --json {served}").json()["plays"] == 3


def test_a_worker_that_is_not_there(segue):
    assert "no answer from a worker" in segue(f"stats --url 127.0.0.1:{free_port()}").refusal()
