"""Producers that choose different partitions for one key."""

from contextlib import closing

import msgspec

from streamer.kafka.interleaving import Interleaver
from streamer.tokens import TokenFile
from tests.support.foreign import create_topic, produce
from tests.support.http import call
from tests.support.traffic import engine_after, plays, publish
from topics.cluster import Cluster
from topics.log_reader import END, OLDEST, LogReader


def test_old_and_new_workers_agree_with_the_order_of_appending(broker, kafka, new_worker, tmp_path):
    kafka = msgspec.structs.replace(kafka, plays_partitions=2)
    live = new_worker(broker=broker.address, kafka=kafka).start()
    token = TokenFile(tmp_path / "tokens.json").create("user1")
    track, follow = {"type": "track", "track_id": "t0"}, {"type": "follow", "user": "user0"}
    history = plays(6000, users=4)
    log = []
    # Each listener's plays are on the partition that their `forget` is not on.
    for partition, messages in [
        (0, [*history[0::2], track | {"available": True}, follow | {"friend": "user3"}]),
        (1, [*history[1::2], follow | {"friend": "user1"}]),
        (0, [{"type": "forget", "user": "user1"}]),
        (1, [{"type": "forget", "user": "user2"}, track | {"available": False}]),
        (1, [follow | {"type": "unfollow", "friend": "user3"}, history[0] | {"skipped": True}]),
        (0, [history[2], track | {"title": "Corrected"}]),
    ]:
        produce(broker, kafka.plays_topic, *messages, partition=partition)
        log += messages
    tracks = [{"artist": "Heron " * 9, "title": f"{n} " * 20} for n in range(10_000)]
    log.append({"type": "playlist", "id": "over a megabyte", "tracks": tracks})
    publish(broker, kafka, log[-1:])

    new = new_worker(broker=broker.address, kafka=kafka, tokens=tmp_path / "tokens.json").start()
    live.wait_for(lambda: live.stats()["playlists"] and not live.metric("segue_lag"))
    assert live.digest() == new.digest() == engine_after(log).digest()
    assert new.stats()["plays"] == 3001
    assert call(new, "/v1/me", token=token).status == 401


async def test_a_quiet_partition_does_not_run_ahead_of_a_busy_one(broker, kafka):
    create_topic(broker, topic := kafka.plays_topic, 2, message_timestamp_type="LogAppendTime")
    for turn in range(6):
        for partition, size in enumerate([100, 100_000]):
            produce(broker, topic, *[bytes([turn]) * size] * 8, partition=partition)
    turns = []
    cluster = Cluster(broker.address, kafka)
    with closing(cluster), closing(LogReader(cluster, topic)) as reader:
        reader.read((await cluster.ensure([topic]))[topic], [0, 1])
        reader.offsets, reader.ends = await reader.look_up(OLDEST), await reader.look_up(END)
        interleaver = Interleaver(reader)
        while len(turns) < 96:
            for fetched in interleaver.turns(await reader.fetch()):
                turns += [record.value[0] for record in interleaver.take(fetched, 4)]
    assert sorted(turns) == [place // 16 for place in range(96)]
    assert all(abs(turn - place // 16) <= 1 for place, turn in enumerate(turns))
