"""The msgpack of tracks' entries and of mentions, as far as kernels read it.

An entry is an array that starts with the track's details. Most tracks have one mention, which
repeats them: it is stored as one byte, which says whether it has the track's id.
"""

from typing import Any

import numpy as np

from state.facts.texts import (
    ARRAY_32,
    ids_of,
    page_of,
    prefetch_text,
    put_text,
    text_of,
)
from state.kernel import copy_bytes, int64, kernel, prefetch_all, routine
from state.tables import MENTIONS, SPELLINGS, TRACKS, Tables

SHORT_ARRAY = 0x90  # plus its length
MENTION_FIELDS, _DETAILS_FIELDS = 5, 6
_EMPTY_STRING, NIL, _STR_8, _STR_32 = 0xA0, 0xC0, 0xD9, 0xDB


@routine
def string_at(data: np.ndarray, at: int) -> tuple[int, int]:
    """Where the text of the string, or nil, that is here starts and ends."""
    code, size = int64(data[at]), 0
    if _EMPTY_STRING <= code <= NIL:
        return at + 1, at + 1 + (code & 31)
    if not _STR_8 <= code <= _STR_32:
        raise TypeError("a track's names must be strings")
    start = at + 1 + (1 << code - _STR_8)
    for place in range(at + 1, start):
        size = size << 8 | data[place]
    return start, start + size


@routine
def after_fields(data: np.ndarray, array: int, count: int) -> int:
    at = array + 1
    for _ in range(count):
        at = string_at(data, at)[1]
    return at


@routine
def _as_mention(entry: np.ndarray, has_id: int) -> np.ndarray:
    start = 0 if has_id else string_at(entry, 1)[1] - 2
    mention = entry[start : after_fields(entry, 0, MENTION_FIELDS)].copy()
    mention[0] = SHORT_ARRAY + MENTION_FIELDS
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
    for _ in range(MENTION_FIELDS):
        bits = 2 * bits + (text[at] != NIL and text[at] != _EMPTY_STRING)
        at = string_at(text, at)[1]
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
            size = copy_bytes(array, start, text[: after_fields(text, 0, _DETAILS_FIELDS)])
            array[start] = SHORT_ARRAY + _DETAILS_FIELDS
        else:
            size = copy_bytes(array, start, text)
    return array[:size]
