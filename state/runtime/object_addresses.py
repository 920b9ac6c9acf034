"""Where Python keeps each track's details, so that a kernel can have them loaded in time.

Building a reply otherwise waits for memory four times a track, one wait after another. An
address is only ever prefetched, so a stale one does no harm.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from state.kernel import routine
from state.runtime.intrinsics import prefetch_address
from state.runtime.table import Column, Table, record

_ADDRESSES = record(details="i8", track_id="i8", artist="i8", title="i8")
_LAST_ITEM = 64


class Hints(Table):
    addresses = Column(_ADDRESSES, per="tracks")

    def note(self, tracks: Sequence[int], details: list[Any]) -> None:
        self.extend("tracks", len(details))
        found = (details[track] for track in tracks)
        addresses = [(id(it), id(it[0]), id(it[1]), id(it[2])) for it in found]
        self.addresses[tracks] = np.array(addresses, _ADDRESSES)


@routine
def load_details(hints: Hints, track: int) -> None:
    addresses = hints.addresses[track]
    prefetch_address(addresses.details)
    prefetch_address(addresses.details + _LAST_ITEM)
    prefetch_address(addresses.track_id)
    prefetch_address(addresses.artist)
    prefetch_address(addresses.title)
