"""Stops, full disks, and logs that no longer hold what a worker needs."""

import json
import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

from confluent_kafka import Producer

from state.store.store import Store
from streamer.durable import DurableEngine
from tests.support.foreign import create_topic, delete_records, delete_topic
from tests.support.traffic import engine_after, plays, publish
from tests.support.worker import SEGUE, environment


def segue(*arguments):
    command = [*SEGUE, *map(str, arguments)]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_sigterm_finishes_what_is_in_flight_and_checkpoints(new_worker):
    worker = new_worker().start()

    def send_until_refused(lane):
        acknowledged = 0
        with suppress(OSError, HTTPException):
            while worker.call("/v1/plays", plays(100, lane * 10**6 + acknowledged))[0] == 200:
                acknowledged += 100
        return acknowledged

    with ThreadPoolExecutor(4) as pool:
        sending = pool.map(send_until_refused, range(4))
        worker.wait_for_plays(2000)
        worker.stop()
    assert not (worker.data / "worker.json").exists()
    assert json.loads(segue("stats", "--json", "--data", worker.data))["plays"] == sum(sending)
    store = Store(worker.data, None, read_only=True)
    assert list(store.journal()) == []
    store.close()


def test_a_full_disk_ends_the_worker_and_loses_nothing(new_worker):
    worker = new_worker().start()
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
    sent = []
    while (status := worker.call("/v1/plays", chunk := plays(500, len(sent)))[0]) == 200:
        sent += chunk
    assert sent and status == 503
    assert "is full" in worker.refusal()
    assert worker.start().digest() == engine_after(sent).digest()

    assert "is in use" in new_worker(data=worker.data).launch().refusal()


def test_transactions_and_gaps_in_offsets(new_worker, broker, kafka):
    worker = new_worker(broker=broker.address, kafka=kafka).start()
    producer = Producer(broker.options(transactional_id=kafka.group, compression_type="zstd"))
    producer.init_transactions()
    for first, commit in [(0, True), (100, False), (200, True), (300, False)]:
        producer.begin_transaction()
        for play in plays(100, first):
            producer.produce(kafka.plays_topic, json.dumps(play))
        producer.flush()
        producer.commit_transaction() if commit else producer.abort_transaction()
    # The log ends in aborted plays and a marker, and the worker must still get past them.
    assert worker.ok("/v1/recommendations", {"after": "0:404"})["tracks"]
    assert worker.metric("segue_lag") == 0
    assert worker.digest() == engine_after(plays(100) + plays(100, 200)).digest()


def test_a_recreated_topic_is_refused_until_the_gap_is_accepted(new_worker, broker, kafka):
    publish(broker, kafka, plays(100))
    worker = new_worker(broker=broker.address, kafka=kafka).start()
    worker.freeze()
    delete_topic(broker, kafka.plays_topic)
    create_topic(broker, kafka.plays_topic)
    # Longer than before, so that the old offset is valid and means another play.
    publish(broker, kafka, plays(300, 100))
    worker.thaw()
    refusal = worker.refusal()
    assert "created again" in refusal and "--accept-gap" in refusal

    worker.start("--accept-gap")
    assert "retention.ms=-1" in worker.log
    assert worker.digest() == engine_after(plays(100) + plays(300, 100)).digest()


def test_a_backup_starts_a_worker_when_kafka_has_lost_the_history(
    new_worker, broker, kafka, tmp_path
):
    old, new = plays(1000), plays(500, 1000)
    publish(broker, kafka, old)
    live = new_worker(broker=broker.address, kafka=kafka).start()
    segue("backup", tmp_path / "backup", "--data", live.data)
    publish(broker, kafka, new)
    delete_records(broker, kafka.plays_topic, before=1000)

    second = new_worker(broker=broker.address, kafka=kafka)
    refusal = second.launch().refusal()
    assert "deleted offsets 0 to 999" in refusal and "segue restore" in refusal

    shutil.rmtree(second.data)
    segue("restore", tmp_path / "backup", "--data", second.data)
    DurableEngine(second.data, rebuild=True).close()
    second.start()
    assert second.digest() == live.digest() == engine_after(old + new).digest()
    assert second.metric("segue_plays_added_total") == len(new)
    assert second.metric("segue_duplicates_total") == 0
    exported = map(json.loads, second.ok("/v1/export").splitlines())
    assert engine_after(exported).digest() == live.digest()
