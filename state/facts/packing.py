"""The msgpack of tracks' entries and of mentions, as far as kernels read it.

An entry is an array that starts with the track's details. Most tracks have one mention, which
repeats them: it is stored as one byte, which says whether it has the track's id.
"""

from typing import Any

import numpy as np

from state.facts.texts import (
    ARRAY_32,
    NIL,
    after_string,
    copy_bytes,
    ids_of,
    page_of,
    prefetch_text,
    put_text,
    text_of,
)
from state.kernel import int64, kernel, prefetch_all, routine
from state.tables import MENTIONS, SPELLINGS, TRACKS, Tables

_ARRAY = 0x90  # plus its length
_EMPTY_STRING = 0xA0
_MENTION_FIELDS, _DETAILS_FIELDS = 5, 6


@routine
def _after_fields(data: np.ndarray, start: int, count: int) -> int:
    at = start + 1
    for _ in range(count):
        at = after_string(data, at)
    return at


@routine
def _as_mention(entry: np.ndarray, has_id: int) -> np.ndarray:
    start = 0 if has_id else after_string(entry, 1) - 2
    mention = entry[start : _after_fields(entry, 0, _MENTION_FIELDS)].copy()
    mention[0] = _ARRAY + _MENTION_FIELDS
    if not has_id:
        mention[1] = NIL
    return mention


@routine
def _spelling_of(tables: Tables, mention: int) -> np.ndarray:
    text = text_of(tables, MENTIONS, mention)
    if len(text) != 1:
        return text
    return _as_mention(text_of(tables, TRACKS, tables.mentions[mention].track), text[0])


@routine
def fields_given(tables: Tables, mention: int) -> int:
    """A bit for each of a mention's fields that is not empty, with the id's the highest."""
    text, at, bits = _spelling_of(tables, mention), 1, 0
    for _ in range(_MENTION_FIELDS):
        bits = 2 * bits + (text[at] != NIL and text[at] != _EMPTY_STRING)
        at = after_string(text, at)
    return bits


@routine
def spell_out(tables: Tables, track: int) -> None:
    """Store a track's only mention in full, before the track's entry or its mentions change."""
    for mention in ids_of(tables, SPELLINGS, track)[:1]:
        if len(text_of(tables, MENTIONS, mention)) == 1:
            put_text(tables, MENTIONS, mention, _spelling_of(tables, mention))


@routine
def _abbreviate(tables: Tables, track: int, mention: int) -> None:
    text = text_of(tables, MENTIONS, mention)
    has_id = text[1] != NIL
    implied = _as_mention(text_of(tables, TRACKS, track), int64(has_id))
    if len(implied) != len(text):
        return
    for at in range(len(text)):
        if implied[at] != text[at]:
            return
    implied[0] = has_id
    put_text(tables, MENTIONS, mention, implied[:1])


@kernel
def put_entries(tables: Tables, tracks: np.ndarray, data: np.ndarray, sizes: np.ndarray) -> None:
    start = 0
    for at, track in enumerate(tracks):
        spell_out(tables, track)
        put_text(tables, TRACKS, track, data[start : start + sizes[at]])
        start += sizes[at]
        mentions = ids_of(tables, SPELLINGS, track)
        if len(mentions) == 1:
            _abbreviate(tables, track, mentions[0])


@kernel
def measure_mentions(data: np.ndarray, sizes: np.ndarray) -> int:
    """Fill in the size of each mention of an array of them, and return where the first starts."""
    start = first = 1 if len(sizes) < 1 << 4 else 3 if len(sizes) < 1 << 16 else 5
    for at in range(len(sizes)):
        sizes[at] = _after_fields(data, start, _MENTION_FIELDS) - start
        start += sizes[at]
    return first


@kernel
def gather(tables: Tables, register: int, items: np.ndarray, only_details: bool) -> Any:
    """The items' texts as one msgpack array, with nil for one that is empty."""
    size = 5
    for item in items:
        if not 0 <= page_of(register, item) < tables.count.pages:
            raise IndexError("there is no such item")
        prefetch_text(tables, register, item)
    for item in items:
        text = text_of(tables, register, item)
        if register == MENTIONS and len(text) == 1:
            text = text_of(tables, TRACKS, tables.mentions[item].track)
        prefetch_all(text[:256])
        size += len(text) + 1
    array, size = np.empty(size, np.uint8), 5
    array[0] = ARRAY_32
    for at in range(4):
        array[4 - at] = len(items) >> 8 * at
    for item in items:
        start = size
        text = (
            _spelling_of(tables, item) if register == MENTIONS else text_of(tables, register, item)
        )
        if not len(text):
            array[start], size = NIL, size + 1
        elif only_details:
            size = copy_bytes(array, start, text[: _after_fields(text, 0, _DETAILS_FIELDS)])
            array[start] = _ARRAY + _DETAILS_FIELDS
        else:
            size = copy_bytes(array, start, text)
    return array[:size]
