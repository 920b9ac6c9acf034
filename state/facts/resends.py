"""Several reports of one play: one user, one time and one track."""

import numpy as np

from state.derived.sessions import first_at
from state.facts.batch import ABSENT
from state.facts.sightings import count_source
from state.kernel import Array, empty, i8, push, routine, splice
from state.records import ArrivedPlay
from state.tables import LISTED, NONE, Tables


@routine
def find_repeats(
    tables: Tables, user: int, plays: Array[ArrivedPlay]
) -> tuple[Array[int], Array[int]]:
    """For plays in order of time: which is the first like each, and where that one is stored."""
    timeline, marks = tables.timeline[user], tables.track_marks  # a track's first play, plus one
    firsts, places = empty(len(plays), i8), np.full(len(plays), NONE)
    start = 0
    while start < len(plays):
        time, stop = plays[start].time, start
        while stop < len(plays) and plays[stop].time == time:
            track = tables.mentions[plays[stop].mention].track
            marks[track] = marks[track] or stop + 1
            firsts[stop] = marks[track] - 1
            stop += 1
        if len(timeline) and timeline[-1].time >= time:
            for place in range(first_at(timeline, time), first_at(timeline, time + 1)):
                if marks[timeline[place].track] and timeline[place].nature != LISTED:
                    places[marks[timeline[place].track] - 1] = place
        for play in plays[start:stop]:
            marks[tables.mentions[play.mention].track] = 0
        start = stop
    return firsts, places


@routine
def amend(play: ArrivedPlay, resend: ArrivedPlay) -> None:
    """Take what a later report says of how the play ended, of shuffling, and of its list."""
    if resend.ms_played != ABSENT:
        play.ms_played = resend.ms_played
    if resend.duration_ms != ABSENT:
        play.duration_ms = resend.duration_ms
    if resend.skipped != ABSENT:
        play.skipped = resend.skipped
    if resend.shuffle != ABSENT:
        play.shuffle = resend.shuffle
    if resend.list_id:
        play.list_id = resend.list_id


@routine
def _count_resend(tables: Tables, resend: ArrivedPlay, sign: int) -> None:
    tables.mentions[resend.mention].resends += sign
    push(tables.changed_mentions, resend.mention)
    count_source(tables, resend.source, sign)


@routine
def keep_resend(tables: Tables, user: int, play: ArrivedPlay, resend: ArrivedPlay) -> None:
    """Store a resend that has amended a play, and give later ones their say again."""
    place = first_at(tables.resends[user], resend.time + 1)
    while place and tables.resends[user][place - 1].time == resend.time:
        if tables.resends[user][place - 1].stamp <= resend.stamp:
            break
        place -= 1
    # With the play's own stamp, no `forget` can erase one and spare the other.
    if resend.stamp != play.stamp:
        splice(tables.resends, user, place, place, 1)[place] = resend
        _count_resend(tables, resend, 1)
        place += 1
    resends = tables.resends[user]
    for later in resends[place : first_at(resends, resend.time + 1)]:
        if tables.mentions[later.mention].track == tables.mentions[play.mention].track:
            amend(play, later)


@routine
def drop_resends(tables: Tables, user: int, before: int) -> None:
    stop = first_at(tables.resends[user], before)
    for resend in tables.resends[user][:stop]:
        _count_resend(tables, resend, -1)
    splice(tables.resends, user, 0, stop, 0)
