"""The one record that says what a store holds."""

from typing import Literal

from msgspec import Raw, Struct, msgpack

from state.settings import TableSettings

Feed = Literal["direct", "kafka"]
# A piece of the engine's snapshot, under the engine's name for it.
Block = tuple[str, bytes]


class Checkpoint(Struct, frozen=True, kw_only=True):
    """The state after the log's first `batches` batches. Generation 0 is the empty state."""

    generation: int = 0
    batches: int = 0
    blocks: int = 0
    size: int = 0
    written_at: float


class Manifest(Struct, frozen=True, kw_only=True):
    tables: TableSettings
    checkpoint: Checkpoint
    # The journal holds the batches from the checkpoint's count up to this one.
    batches: int = 0
    # None until something is committed.
    fed_by: Feed | None = None
    # The place in the log after the last batch, in MessagePack.
    position: Raw = Raw(msgpack.encode(None))
