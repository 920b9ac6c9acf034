"""The items of the state's tables.

A `tiebreak` is a hash of external names, so that no order depends on internal ids.
"""

from state.kernel import Record, f4, i1, i4, i8, u1, u2, u4


class Rules(Record):
    session_gap: i8
    pair_window: i8
    longest_session: i8
    window_plays: i8


class Totals(Record):
    reports: i8
    sent_by_token: i8  # how many of those
    plays: i8
    skips: i8
    untimed: i8
    users: i8
    sessions: i8
    playlists: i8
    tagsets: i8  # those that have tags
    most_track_sessions: i8
    most_artist_sessions: i8
    horizon: i8
    since_horizon: i8  # how many plays the log has had, forgotten ones too


class UserRecord(Record):
    tiebreak: i8
    place: u4  # the start of their key: see `state.past.keys`
    plays: i4
    skips: i4
    tracks: i4
    artists: i4
    names_added: i4  # what their token has added to the catalogue, ever: see `Changes._charge`
    anonymous: bool


class TimelineEntry(Record):
    """What requests read of a play, or of a playlist's entry."""

    time: u4
    track: i4
    nature: u1
    counted_as: u1
    autoplay: bool
    flags: u1  # see `state.facts.flags`


class Report(Record, packed=True):
    """The rest of it, with a Mark and an Ending."""

    stamp: i8  # see `state.facts.stamps`
    mention: i4


class Mark(Record):
    label: i8  # of its session, or 0. A playlist's is negative.
    listener_sent_us: i8
    list_id: i8  # or 0


class Ending(Record):
    ms_played: i4
    duration_ms: i4
    source: i4


class ArrivedPlay(Ending, Report, Mark):
    """All of these in one record, as they arrived."""

    time: u4
    skipped: i1
    shuffle: i1
    autoplay: bool


class Count(Record):
    """These wrap round: at just 65,536 plays in the window, a listener counts as having none."""

    key: i4  # the track or artist plus one
    plays: u2  # with `autoplays`
    autoplays: u2


class Tally(Record):
    key: i4  # the track or artist plus one
    plays: i4  # with `autoplays`, and without `skips`
    autoplays: i4
    skips: i4
    last: u4  # the time of its last play
    place: i4  # of a track's last start in the timeline, plus one


class Span(Record):
    """Where a session lies in its owner's timeline."""

    label: i8
    start: u4
    end: u4
    session: i4


class SessionRecord(Record):
    tiebreak: i8
    owner: i4
    start: u4
    end: u4
    distinct: i4  # how many different tracks
    counted: i4  # how many of its listens the tables hold: all, between batches
    continues: bool  # a later part of a session that is over the longest
    playlist: bool


class Listen(Record, packed=True):
    track: i4
    artist: i4
    first: bool  # the track's first in this session
    autoplay: bool


class Posting(Record):
    start: u4
    owner: i4
    session: i4
    position: i4


class Pair(Record, packed=True):
    item: i4
    count: i1  # a larger one is spread over several


class Ranked(Record):
    tiebreak: i8
    rank: i4
    item: i4


class TrackRecord(Record):
    tiebreak: i8
    artist: i4
    sessions: i4
    reach: i4  # its listeners, each weighing CHOSEN or AUTOPLAYED
    song: i4  # a hash that its versions share
    offered: bool  # it exists and is available
    available: bool  # as far as its declarations say
    declared: bool
    regional: bool
    located: bool  # it has a file or a URL
    made_up: bool  # only listeners' tokens have told of it
    private: bool  # it is offered only to those who have played it


class OnAlbum(Record):
    """Each is 0 where it is not known. Only a declaration gives the last two."""

    album: i4  # a hash of its artist and its name
    place: i4  # the disc in the high half, and the number in the low
    released: i4  # in days since 1970


class Audience(Record):
    listeners: i4  # how many people have played a track or listed it
    playlists: i4  # how many ownerless playlists hold it


class ArtistRecord(Record):
    tiebreak: i8
    track_sessions: i8
    sessions: i4
    listeners: i4


class MentionRecord(Record):
    tiebreak: i8
    earliest: i8  # its first sighting as of the last batch, or NONE
    track: i4
    resends: i4


class Names(Record):
    """Hashes of what a mention says, or 0 where it is silent."""

    track: i8
    artist: i8
    name: i8  # of the `named_id`
    song: i4
    album: i4


class CachedListener(Record):
    user: i8  # in the window, or NONE
    # How long the first two parts of their timeline are.
    listed: i8
    past: i8
    # How many slots of their tallies are taken.
    tracks: i8
    artists: i8
    has_skips: bool


class OwnName(Record, packed=True):
    key: i8
    lent: i4  # the lent track with this id or name, or NONE


class TagsetRecord(Record):
    tiebreak: i8


class Tagged(Record):
    tag: i4
    weight: f4
