"""The file that holds a ranker's weights, with the names of their features."""

from functools import cache
from importlib.resources import files

import msgspec

SHIPPED = files("scoring.hybrid") / "weights.json"


class WeightsFile(msgspec.Struct):
    about: str
    features: tuple[str, ...]
    context: tuple[str, ...]
    weights: dict[str, list[float]]
    # They were fitted to plays before this Unix time, if that is known.
    until: int | None = None


def decode(data: bytes) -> WeightsFile:
    return msgspec.json.decode(data, type=WeightsFile)


def encode(file: WeightsFile) -> bytes:
    return msgspec.json.encode(file).replace(b'],"', b'],\n"') + b"\n"


@cache
def read_shipped() -> WeightsFile:
    return decode(SHIPPED.read_bytes())
