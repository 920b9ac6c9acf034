"""A folder's life in a sharded deployment, and the commands on it."""

import pytest

from scoring.engine import Engine
from state.errors import SettingsChanged
from state.store.errors import WrongFeed
from streamer.durable import DurableEngine
from tests.support.deployment import Deployment
from tests.support.engines import settings_of
from tests.support.foreign import delete_topic
from tests.support.traffic import plays
from topics.positions import token_of

USERS = [f"user{number}" for number in range(40)]
NOTICE = "covers only the listeners of its own shards"


def test_a_folder_is_sharded_rebuilt_and_left_behind(segue, new_worker, broker, kafka, monkeypatch):
    cluster = Deployment(new_worker, broker, kafka, shards=4)
    cluster.publish(plays(4000))
    first = cluster.new_worker().start()
    first.stop()
    # That folder is now the only copy.
    cluster.delete_log()
    cluster.join(first := cluster.new_worker("--sharded", data=first.data)).wait_ready()
    cluster.wait_for_snapshot()
    second = cluster.join()
    cluster.shares()
    cluster.assert_same_lists(USERS)
    for command in "stats", "backup backup.zip":
        assert NOTICE in segue(f"{command} --data {second.data}").err
    assert segue(f"export all.jsonl --data {second.data}").out.startswith("Wrote 4,001 messages")

    cluster.workers.pop().stop()
    cluster.publish(plays(1000, 4000))
    first.wait_for_position(token_of(cluster.ends))
    cluster.shares()
    cluster.workers.pop().stop()
    assert "Export through a running worker" in segue(f"export x --data {first.data}").refusal()
    with pytest.raises(WrongFeed, match="Use --sharded"):
        DurableEngine(first.data, None, "kafka")
    with pytest.raises(SettingsChanged, match="shards = 4, not 8"):
        DurableEngine(first.data, None, "kafka", shards=8)

    # The smaller window moves plays to pasts at a position that has been written already.
    smaller = settings_of(tables={"window_plays": 500})
    cluster.engine = Engine(smaller, cluster.engine.state.rebuilt(smaller.tables))
    assert NOTICE in segue("restore backup.zip --data restored").err
    monkeypatch.setenv("SEGUE_ENGINE_TABLES_WINDOW_PLAYS", "500")
    assert NOTICE in segue(f"rebuild --data {first.data}").err
    cluster.join(first := cluster.new_worker("--sharded", data=first.data)).wait_ready()
    first.wait_for(lambda: "Published a snapshot" in first.log, "a snapshot")
    assert "Read shard" not in first.log
    cluster.delete_log()
    behind = cluster.join(cluster.new_worker("--sharded", data=first.data.with_name("restored")))
    cluster.shares()
    assert "Starting from the snapshot" in behind.log
    cluster.assert_same_lists(USERS)
    cluster.assert_same_export(behind)

    delete_topic(broker, kafka.listeners_topic)
    assert "was deleted and created again" in behind.refusal()
