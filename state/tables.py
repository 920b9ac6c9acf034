"""The layout of every table. Each is a function of the surviving facts."""

from typing import Any

import numpy as np

from state.runtime.rows import free, joined
from state.runtime.table import Column, Rows, Single, Table, record
from state.settings import TableSettings

NONE = -1
DAY = 86400

# What a report says of itself (`nature`), and how it is counted (`counted_as`).
NOTHING = 0  # deleted, or not counted yet
LISTEN = 1
LISTED = 2  # an entry of a playlist
UNTIMED = 3  # stamped in bulk: a play, but in no session
SKIP = 4
ECHO = 5  # another source's report of an earlier play
RESEND = 6  # the same source's

# Fixed-point weights of a listener who chose a track, and of one to whom it was only recommended.
CHOSEN = 4
AUTOPLAYED = 1

# A sighting of a mention is when it was played or, from this number on, when a listener's token
# sent it. So no listener's spelling comes before another's that was there already.
FROM_LISTENER = 1 << 32

# A `tiebreak` is a hash of external names, so that no order depends on internal ids.
RULES = record(session_gap="i8", pair_window="i8", longest_session="i8")
TOTALS = record(
    reports="i8",
    sent_by_token="i8",  # how many of those
    plays="i8",
    skips="i8",
    untimed="i8",
    users="i8",
    sessions="i8",
    playlists="i8",
    tagsets="i8",  # those that have tags
    most_track_sessions="i8",
    most_artist_sessions="i8",
)
USER = record(
    tiebreak="i8",
    plays="i4",
    tracks="i4",
    artists="i4",
    names_added="i4",  # what their token has added to the catalogue, ever: see `State._charge`
    anonymous="?",
)
_REPORTED = {
    "label": "i8",  # of its session, or 0. A playlist's is negative.
    "stamp": "i8",  # see `state.facts.stamps`
    "listener_sent_us": "i8",
    "mention": "i4",
    "ms_played": "i4",
    "duration_ms": "i4",
    "source": "i4",
}
REPORT = record(**_REPORTED)
# A report and its timeline entry in one record, as it arrived.
ARRIVED = record(**_REPORTED, time="u4", skipped="i1", autoplay="?")
TIMELINE_ENTRY = record(
    time="u4", track="i4", nature="u1", counted_as="u1", autoplay="?", skipped="i1"
)
# `key` is the track or artist plus one. `plays` includes `autoplays`, and not `skips`.
TALLY = record(key="i4", plays="i4", autoplays="i4", skips="i4", last="u4")
SPAN = record(label="i8", start="u4", end="u4", session="i4")
SESSION = record(
    tiebreak="i8",
    owner="i4",
    start="u4",
    end="u4",
    distinct="i4",  # how many different tracks
    counted="i4",  # how many of its listens the tables hold: all, between batches
    continues="?",  # a later part of a session that is over the longest
    playlist="?",
)
# `first` marks a track's first listen in its session.
LISTENED = np.dtype([("track", "i4"), ("artist", "i4"), ("first", "?"), ("autoplay", "?")])
POSTING = record(start="u4", owner="i4", session="i4", position="i4")
PAIR = record(item="i4", count="i4")
RANKED = record(tiebreak="i8", rank="i4", item="i4")
TRACK = record(
    tiebreak="i8",
    artist="i4",
    sessions="i4",
    reach="i4",  # its listeners, each weighing CHOSEN or AUTOPLAYED
    song="i4",  # a hash that its versions share
    offered="?",  # it exists and is available
    declared="?",
    regional="?",
    private="?",  # it is offered only to those who have played it
)
# How many people have played a track or listed it, and how many ownerless playlists hold it.
AUDIENCE = record(listeners="i4", playlists="i4")
ARTIST = record(tiebreak="i8", track_sessions="i8", sessions="i4", listeners="i4")
# `earliest` is its first sighting as of the last batch, or NONE.
MENTION = record(earliest="i8", track="i4", resends="i4")
TAGSET = record(tiebreak="i8")
TAGGED = record(tag="i4", weight="f4")


class Tables(Table):
    rules = Single(RULES)
    totals = Single(TOTALS)

    # Each user's facts: three parallel rows, in order of time and then of stamp.
    users = Column(USER, per="users")
    reports = Rows(REPORT, per="users")
    timeline = Rows(TIMELINE_ENTRY, per="users")
    timeline_artists = Rows("i4", per="users")  # see `timeline.artist_key`; NONE in no session
    # Later reports of a stored play, in the same order, while an older `forget` may yet be read.
    resends = Rows(ARRIVED, per="users")
    source_uses = Column("i4", per="sources")
    # Each user's long-term statistics, as hash tables.
    user_tracks = Rows(TALLY, per="users")
    user_artists = Rows(TALLY, per="users")
    user_spans = Rows(SPAN, per="users")  # by label, then by start
    user_sessions = Rows(POSTING, per="users")

    # The community. Rows of POSTING are in order of start, then of the session's tiebreak.
    sessions = Column(SESSION, per="sessions")
    listens = Rows(LISTENED, per="sessions")
    day_sessions = Rows(POSTING, per="days")
    free_sessions = Rows("i4", per="one")
    # Item i: how many tracks, or artists, are in exactly i + 1 sessions.
    track_histogram = Column("i4", per="sessions")
    artist_histogram = Column("i4", per="sessions")

    tracks = Column(TRACK, per="tracks")
    index = Rows(POSTING, per="tracks")  # `position` is the track's first in the session
    track_pairs = Rows(PAIR, per="tracks")  # see `state.derived.pairs`
    track_tagset = Column("i4", per="tracks")  # its own tags, else its artist's, else NONE
    track_regions = Column("i4", per="tracks")
    audience = Column(AUDIENCE, per="tracks")
    track_versions = Column("i8", per="tracks")  # rises when its details may have changed
    mentions = Column(MENTION, per="mentions")
    sightings = Rows("i8", per="mentions")  # one for each report, in order

    # Rows of RANKED are in falling order of rank, then of tiebreak.
    artists = Column(ARTIST, per="artists")
    artist_pairs = Rows(PAIR, per="artists")
    hits = Rows(RANKED, per="artists")  # its tracks, by reach
    artist_tagset = Column("i4", per="artists")

    # A tagset is the tags of one track or artist, scaled to length 1, heaviest first.
    tagsets = Column(TAGSET, per="tagsets")
    tagset_tags = Rows(TAGGED, per="tagsets")
    tagset_tracks = Rows(RANKED, per="tagsets")
    tag_tagsets = Rows(RANKED, per="tags")  # by the tag's weight in them

    # Working space of ingestion: zero, or empty, between batches.
    track_marks = Column("i4", per="tracks")
    track_sums = Column("i4", per="tracks")
    artist_marks = Column("i4", per="artists")
    artist_sums = Column("i4", per="artists")
    uncounted_sessions = Rows("i4", per="one")
    changed_mentions = Rows("i4", per="one")
    unused_sources = Rows("i4", per="one")

    def __init__(self, settings: TableSettings) -> None:
        super().__init__()
        for name in RULES.names or ():
            self.rules[name] = getattr(settings, name)

    def row(self, name: str, index: int, last: int | None = None) -> Any:
        """A copy of one row, or of its last items, for Python to read."""
        return joined(self.buffers[name][index : index + 1], self.fields[name].item, last)

    def close(self) -> None:
        for name, field in self.fields.items():
            if isinstance(field, Rows):
                free(getattr(self, name))
