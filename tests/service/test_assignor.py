"""Who gets which shards, through the join and sync messages that the group exchanges."""

import random
from types import SimpleNamespace

from aiokafka.coordinator.protocol import ConsumerProtocol

from streamer.kafka.assignor import Assignor
from streamer.worker.agents import FaustApp


def new_member(app, last_shards=frozenset()):
    member = Assignor(app)
    member.is_member, member.last_shards = lambda: True, last_shards
    return member


def rebalance(members, shards, requests=6):
    """Gives each member's shards, having checked that every partition is dealt once, evenly."""
    counts = {"passed": shards, "requests": requests}
    cluster = SimpleNamespace(partitions_for_topic=lambda topic: set(range(counts[topic])))
    said = [member.metadata(set(counts)) for member in members]
    joins = {str(n): ConsumerProtocol.METADATA.decode(it.encode()) for n, it in enumerate(said)}
    for number, assignment in members[0].assign(cluster, joins).items():
        members[int(number)].on_assignment(assignment)
    for topic, count in reversed(counts.items()):
        shares = [[p for t, p in it.assigned_actives() if t == topic] for it in members]
        assert sorted(p for share in shares for p in share) == list(range(count))
        assert max(map(len, shares)) - min(map(len, shares)) <= 1
    for member, share in zip(members, shares, strict=True):
        member.last_shards = frozenset(share)
    return {member: member.last_shards for member in members}


async def test_only_the_shards_that_must_move_do_and_a_restarted_worker_gets_its_own_back():
    app, dice = FaustApp(), random.Random(1)
    for shards in (1, 6, 7, 24):
        members = [new_member(app)]
        before = rebalance(members, shards)
        for _ in range(25):
            dice.shuffle(members)
            assert rebalance(members, shards) == before
            if len(members) == 1 or (len(members) < 9 and dice.random() < 0.6):
                members.append(new_member(app))
                after = rebalance(members, shards)
                assert all(after[member] <= had for member, had in before.items())
                assert len(after[members[-1]]) == shards // len(members)
            else:
                gone = before[members.pop()]
                after = rebalance(members, shards)
                assert all(after[member] >= before[member] for member in members)
                if dice.random() < 0.5:
                    members.append(new_member(app, gone))
                    after = rebalance(members, shards)
                    assert after[members[-1]] <= gone
            before = after


async def test_a_member_that_had_dropped_out_takes_nothing_from_those_that_replaced_it():
    app = FaustApp()
    paused, *others = (new_member(app) for _ in range(4))
    rebalance([paused, *others[:2]], 24)
    before = rebalance(others, 24)
    paused.is_member = lambda: False
    after = rebalance([paused, *others], 24)
    assert all(after[member] <= had for member, had in before.items())
