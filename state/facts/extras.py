"""The fields that many reports lack. A user's row of them is empty until one report has any."""

from typing import Any

from state.facts.batch import ABSENT
from state.kernel import Array, edit, resize, routine
from state.records import ArrivedPlay
from state.tables import Tables


@routine
def label_at(marks: Array[Any], place: int) -> int:
    return marks[place].label if len(marks) else 0


@routine
def source_at(endings: Array[Any], place: int) -> int:
    return endings[place].source if len(endings) else ABSENT


@routine
def read_extras(tables: Tables, user: int, place: int, play: ArrivedPlay) -> None:
    marks, endings = tables.marks[user], tables.endings[user]
    play.label, play.source = label_at(marks, place), source_at(endings, place)
    play.listener_sent_us = marks[place].listener_sent_us if len(marks) else ABSENT
    play.list_id = marks[place].list_id if len(marks) else 0
    play.ms_played = endings[place].ms_played if len(endings) else ABSENT
    play.duration_ms = endings[place].duration_ms if len(endings) else ABSENT


@routine
def write_extras(tables: Tables, user: int, place: int, play: ArrivedPlay) -> None:
    size = len(tables.timeline[user])
    is_marked = play.label != 0 or play.list_id != 0 or play.listener_sent_us != ABSENT
    if is_marked and not len(tables.marks[user]):
        for mark in resize(tables.marks, user, size):
            mark.label, mark.listener_sent_us, mark.list_id = 0, ABSENT, 0
    if len(tables.marks[user]):
        mark = edit(tables.marks, user)[place]
        mark.label, mark.listener_sent_us = play.label, play.listener_sent_us
        mark.list_id = play.list_id
    if (
        not len(tables.endings[user])
        and max(play.ms_played, play.duration_ms, play.source) != ABSENT
    ):
        for ending in resize(tables.endings, user, size):
            ending.ms_played = ending.duration_ms = ending.source = ABSENT
    if len(tables.endings[user]):
        ending = edit(tables.endings, user)[place]
        ending.ms_played, ending.duration_ms = play.ms_played, play.duration_ms
        ending.source = play.source
