"""Producers that choose different partitions for one key."""

import msgspec

from streamer.tokens import TokenFile
from tests.support.foreign import produce
from tests.support.http import call
from tests.support.traffic import engine_after, plays, publish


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
