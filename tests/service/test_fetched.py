"""Reading what a fetch brings, including logs that are slow to get from a real broker."""

import random
import struct
import tracemalloc
import zlib

import pytest

from tests.service.raw_batches import (
    APPEND_TIME,
    CODECS,
    CONTROL,
    TRANSACTIONAL,
    batch,
    odd_record,
    record,
)
from topics.fetched import Fetched
from topics.record_batches import DAMAGED, ParsedRecord


def slices(data, aborted=(), first=0, size=1000):
    fetched = Fetched(0, data, list(aborted), first)
    while fetched.position < fetched.end:
        before = fetched.position
        records = fetched.take(size)
        assert len(records) <= size and before <= fetched.position <= fetched.end
        assert all(before <= each.offset < fetched.position for each in records)
        yield records


def read(*args, **options):
    return [each for records in slices(*args, **options) for each in records]


def random_log(dice):
    """A log, its aborted transactions, and the offset, time and value of what is committed."""
    data, aborted, expected, base = b"", [], [], 0
    for producer in range(12):
        codec, time = dice.choice(list(CODECS)), dice.choice([-1, 0, 10**12, -(2**63), 2**63 - 1])
        kind, span = dice.choice(["plain", "compacted", "commit", "abort"]), dice.randint(1, 6)
        kept = [at for at in range(span) if kind != "compacted" or dice.random() < 0.5]
        values = [dice.choice([None, b"", dice.randbytes(30), b"x" * 70_000]) for _ in kept]
        pairs = list(zip(kept, values, strict=True))
        odd = len(kept) == span and dice.random() < 0.7
        records = [odd_record(dice, *pair) if odd else record(*pair) for pair in pairs]
        flags = dice.choice([0, APPEND_TIME]) | TRANSACTIONAL * (kind in ("commit", "abort"))
        data += batch(records, codec, time, base, span, flags, producer)
        if kind == "abort":
            aborted.append((producer, base))
        else:
            expected += [(base + at, time, value) for at, value in pairs]
        base += span + 3 * (kind == "compacted")
        if flags & TRANSACTIONAL:
            data += batch([record(0, b"")], base=base, flags=flags | CONTROL, producer=producer)
            base += 1
    return data, aborted, expected


@pytest.mark.parametrize("seed", range(4))
def test_every_committed_record_is_read_from_any_offset(seed):
    dice = random.Random(seed)
    for _ in range(40):
        data, aborted, expected = random_log(dice)
        cut_off = batch([record(0, b"next time")], base=1000)[: dice.randrange(70)]
        first = dice.choice([0, dice.randrange(6)])
        records = read(data + cut_off, aborted, first, size=dice.choice([1, 3, 1000]))
        found = [(each.offset, each.timestamp, each.value) for each in records]
        assert found == [each for each in expected if each[0] >= first]


@pytest.mark.parametrize("codec", CODECS)
def test_a_mangled_batch_costs_no_other(codec):
    dice = random.Random(codec)
    for _ in range(200):
        records = [bytearray(odd_record(dice, at, b"value")) for at in range(3)]
        records[1][dice.randrange(len(records[1]))] = dice.randrange(256)
        found = read(batch(records, codec) + batch([record(0, b"next")], base=3))
        assert (found[0].value, found[-1].value) == (b"value", b"next")


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "raw snappy", "lz4", "zstd"])
def test_the_compiled_parser_reads_the_usual_batch(codec):
    values = [b"%d" % n * 20 for n in range(5000)] + [random.Random(0).randbytes(200_000)]
    found = read(batch([record(*each) for each in enumerate(values)], codec))
    assert [each.value for each in found] == values
    assert not any(isinstance(each, ParsedRecord) for each in found)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_batch_is_never_held_expanded(codec):
    huge = bytes(40_000_000)
    records = [record(0, huge), record(1, b"a", key=huge), record(2, b"b", headers=[(b"h", huge)])]
    data = batch(records + [record(at, bytes(900_000)) for at in range(3, 50)], codec)
    tracemalloc.start()
    try:
        sizes = [each.value and len(each.value) for some in slices(data) for each in some]
        assert tracemalloc.get_traced_memory()[1] < len(huge)
    finally:
        tracemalloc.stop()
    assert sizes == [None, 1, 1] + [900_000] * 47


def test_damage_is_told_apart_from_a_bad_record():
    [found] = read(batch([record(0, b"value")]).replace(b"value", b"valve"))
    assert found.fault == DAMAGED


def test_the_format_before_batches_is_read():
    body = struct.pack(">bbqii", 1, 0, 1234, -1, 3) + b"old"
    [found] = read(struct.pack(">qiI", 7, len(body) + 4, zlib.crc32(body)) + body, first=7)
    assert (found.offset, found.timestamp, found.value) == (7, 1234, b"old")
