"""The one record that says what a store holds."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import Raw, Struct, msgpack

from state.settings import TableSettings

Feed = Literal["direct", "kafka"]
# A piece of the engine's snapshot, under the engine's name for it.
Block = tuple[str, bytes]
# The name of the blocks that hold listeners' pasts, and of their column family.
PAST = "past"


def without_past(blocks: Iterable[Block], put: Callable[[bytes, bytes], object]) -> Iterator[Block]:
    """The blocks of the tables. The entries of the others go to `put`."""
    for name, block in blocks:
        if name.partition("/")[0] == PAST:
            for key, value in msgpack.decode(block, type=list[tuple[bytes, bytes]]):
                put(key, value)
        else:
            yield name, block


class Checkpoint(Struct, frozen=True, kw_only=True):
    """The state after the log's first `batches` batches. Generation 0 is the empty state."""

    generation: int = 0
    batches: int = 0
    blocks: int = 0
    size: int = 0
    written_at: float


class Manifest(Struct, frozen=True, kw_only=True):
    # Of the checkpoint and the journal. Format 1 did not say.
    format: int = 1
    tables: TableSettings
    checkpoint: Checkpoint
    # The journal holds the batches from the checkpoint's count up to this one.
    batches: int = 0
    # None until something is committed.
    fed_by: Feed | None = None
    # The place in the log after the last batch, in MessagePack.
    position: Raw = Raw(msgpack.encode(None))
