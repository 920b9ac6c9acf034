"""The layout of every table. Each is a function of the surviving facts."""

from state.kernel import Column, KernelArrays, RowColumn, Single, fields_of, i4, i8, u1, u4
from state.records import (
    ArrivedPlay,
    ArtistRecord,
    Audience,
    CachedListener,
    Count,
    Ending,
    Listen,
    Mark,
    MentionRecord,
    Names,
    OnAlbum,
    OwnName,
    Pair,
    Posting,
    Ranked,
    Report,
    Rules,
    SessionRecord,
    Span,
    Tagged,
    TagsetRecord,
    Tally,
    TimelineEntry,
    Totals,
    TrackRecord,
    UserRecord,
)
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

# The catalogue's registers. Each has its own lookup and its own texts.
TRACKS, ARTISTS, MENTIONS, TAGSETS, NAMES, SPELLINGS = REGISTERS = range(6)


class Tables(KernelArrays):
    rules = Single(Rules)
    totals = Single(Totals)

    # Each user's facts: three parallel rows, in order of time and then of stamp.
    users = Column(UserRecord, per="users")
    reports = RowColumn(Report, per="users")
    timeline = RowColumn(TimelineEntry, per="users")
    timeline_artists = RowColumn(i4, per="users")  # see `timeline.artist_key`; NONE in no session
    # As long as those, or empty: see `state.facts.extras`.
    marks = RowColumn(Mark, per="users")
    endings = RowColumn(Ending, per="users")
    # Later reports of a stored play, in the same order, while an older `forget` may yet be read.
    resends = RowColumn(ArrivedPlay, per="users")
    source_uses = Column(i4, per="sources")
    # Hash tables.
    user_tracks = RowColumn(Count, per="users")
    user_artists = RowColumn(Count, per="users")
    user_spans = RowColumn(Span, per="users")  # by label, then by start
    user_sessions = RowColumn(Posting, per="users")

    # The community. Rows of Posting are in order of start, then of the session's tiebreak.
    sessions = Column(SessionRecord, per="sessions")
    listens = RowColumn(Listen, per="sessions")
    day_sessions = RowColumn(Posting, per="days")
    free_sessions = RowColumn(i4, per="one")
    # Item i: how many tracks, or artists, are in exactly i + 1 sessions.
    track_histogram = Column(i4, per="sessions")
    artist_histogram = Column(i4, per="sessions")

    tracks = Column(TrackRecord, per="tracks")
    index = RowColumn(Posting, per="tracks")  # `position` is the track's first in the session
    track_pairs = RowColumn(Pair, per="tracks")  # see `state.derived.pairs`
    track_tagset = Column(i4, per="tracks")  # its own tags, else its artist's, else NONE
    track_regions = Column(i4, per="tracks")
    audience = Column(Audience, per="tracks")
    track_versions = Column(u4, per="tracks")  # a hash of its details, or 0 if it has none
    track_names = Column(i8, per="tracks")  # see `state.facts.namesakes`
    track_albums = Column(OnAlbum, per="tracks")
    mentions = Column(MentionRecord, per="mentions")
    sightings = RowColumn(i8, per="mentions")  # one for each report, in order

    # Rows of Ranked are in falling order of rank, then of tiebreak.
    artists = Column(ArtistRecord, per="artists")
    artist_pairs = RowColumn(Pair, per="artists")
    hits = RowColumn(Ranked, per="artists")  # its tracks, by reach
    artist_albums = RowColumn(Ranked, per="artists")  # see `state.facts.albums`
    artist_tagset = Column(i4, per="artists")

    # A tagset is the tags of one track or artist, scaled to length 1, heaviest first.
    tagsets = Column(TagsetRecord, per="tagsets")
    tagset_tags = RowColumn(Tagged, per="tagsets")
    tagset_tracks = RowColumn(Ranked, per="tagsets")
    tag_tagsets = RowColumn(Ranked, per="tags")  # by the tag's weight in them

    pages = RowColumn(u1, per="pages")  # see `state.facts.texts`
    lookups = RowColumn(i4, per="registers")  # see `state.facts.lookup`
    lookup_counts = Column(i8, per="registers")

    # How many plays each five minutes have had, from the horizon on.
    day_plays = RowColumn(i4, per="days")

    # The cache: listeners' whole histories and long-term statistics, as requests read them.
    # A timeline has their playlists, then their past, then their plays in the window.
    cached = Column(CachedListener, per="cached", kept=False)
    own_timeline = RowColumn(TimelineEntry, per="cached", kept=False)
    own_artist_keys = RowColumn(i4, per="cached", kept=False)
    # For a start: the place of its track's start before it, plus one.
    own_earlier = RowColumn(i4, per="cached", kept=False)
    own_tracks = RowColumn(Tally, per="cached", kept=False)
    own_artists = RowColumn(Tally, per="cached", kept=False)
    own_names = RowColumn(OwnName, per="cached", kept=False)  # see `loading.has_any_name`
    unchanged = Column(i4, per="users", kept=False)  # how much of their timeline the cache has
    pasts = Column(u1, per="users", kept=False)  # see `Pasts.has_past`
    mention_names = Column(Names, per="mentions", kept=False)  # once one of its plays has aged

    # Working space of ingestion: zero, or empty, between batches.
    track_marks = Column(i4, per="tracks", kept=False)
    track_sums = Column(i4, per="tracks", kept=False)
    artist_marks = Column(i4, per="artists", kept=False)
    artist_sums = Column(i4, per="artists", kept=False)
    mention_marks = Column(i4, per="mentions", kept=False)
    source_marks = Column(i4, per="sources", kept=False)
    uncounted_sessions = RowColumn(i4, per="one")
    changed_mentions = RowColumn(i4, per="one")
    outdated_tracks = RowColumn(i4, per="one")
    unused_sources = RowColumn(i4, per="one")

    def __init__(self, settings: TableSettings) -> None:
        super().__init__()
        self.extend("registers", len(REGISTERS))
        for name in fields_of(Rules):
            self.rules[name] = getattr(settings, name)
