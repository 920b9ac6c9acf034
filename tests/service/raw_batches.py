"""Record batches built byte by byte, with the oddities that no client library will send."""

import gzip
import json
import socket
import struct
import time

import cramjam
from aiokafka import codec
from aiokafka.record.util import calc_crc32c

ODD_HEADER = (b"\xff\xfe", b"x")
TRANSACTIONAL, CONTROL, APPEND_TIME = 0x10, 0x20, 0x08


def _halves(compress):
    return lambda data: compress(data[: len(data) // 2]) + compress(data[len(data) // 2 :])


# Kafka's number for each, and the function.
CODECS = {
    "none": (0, bytes),
    "gzip": (1, lambda data: gzip.compress(data, 1)),
    "gzip members": (1, _halves(gzip.compress)),
    "gzip and junk": (1, lambda data: gzip.compress(data) + b"junk"),
    "snappy": (2, codec.snappy_encode),
    "snappy streams": (2, _halves(codec.snappy_encode)),
    "raw snappy": (2, lambda data: bytes(cramjam.snappy.compress_raw(data))),
    "lz4": (3, lambda data: codec.lz4_encode(data, 1)),
    "lz4 and junk": (3, lambda data: bytes(codec.lz4_encode(data, 1)) + b"junk"),
    "zstd": (4, codec.zstd_encode),
    "zstd frames": (4, _halves(codec.zstd_encode)),
}


def varint(number):
    number, data = (number << 1) ^ (number >> 63), bytearray()
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    return bytes([*data, number])


def _sized(data):
    return varint(-1) if data is None else varint(len(data)) + data


def record(index, value, key=None, headers=(), attributes=0):
    value = json.dumps(value).encode() if isinstance(value, dict) else value
    body = bytes([attributes, 0]) + varint(index) + _sized(key) + _sized(value)
    body += varint(len(headers)) + b"".join(_sized(part) for pair in headers for part in pair)
    return _sized(body)


def batch(records, codec="none", timestamp=None, base=0, span=None, flags=0, producer=-1):
    number, compress = CODECS[codec]
    timestamp = int(time.time() * 1000) if timestamp is None else timestamp
    last = (span or len(records)) - 1
    fields = number | flags, last, timestamp, timestamp, producer, -1, -1, len(records)
    checked = struct.pack(">hiqqqhii", *fields) + compress(b"".join(records))
    return struct.pack(">qiibI", base, len(checked) + 9, 0, 2, calc_crc32c(checked)) + checked


def odd_record(dice, index, value):
    """A record with this value, and anything else that Kafka's format can hold."""
    keys = [b"\xff\xfe", b"", b"plain", b"\xed\xa0\x80", dice.randbytes(200)]
    headers = [(dice.choice(keys), dice.choice([None, *keys])) for _ in range(dice.randrange(3))]
    index = dice.choice([index] * 20 + [0, -7, 2**31 - 1])
    attributes = dice.choice([0] * 12 + [1, 0x80, 0xFF])
    return record(index, value, dice.choice([None, *keys]), headers, attributes)


def append(broker, topic, data):
    """Produce a batch to partition 0. Gives Kafka's error code, which is 0 if it took the batch."""
    name = struct.pack(">h", len(topic)) + topic.encode()
    request = struct.pack(">hhihhhii", 0, 7, 1, -1, -1, -1, 60_000, 1) + name
    request += struct.pack(">iii", 1, 0, len(data)) + data
    with socket.create_connection(("127.0.0.1", broker.port), 120) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        with connection.makefile("rb") as answer:
            return int.from_bytes(answer.read(22 + len(name))[-2:], signed=True)
