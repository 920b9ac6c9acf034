"""A request as kernels see it: its session, what it rules out, and its answer so far."""

from scoring.heap import Scored
from state.facts.flags import shuffle_of
from state.kernel import (
    Array,
    Column,
    KernelArrays,
    Record,
    RowColumn,
    Single,
    f8,
    i4,
    i8,
    routine,
    u1,
)
from state.tables import NONE, Tables

# So many of the last starts are evidence.
STARTS = 15


class SeedRecord(Record):
    track: i4  # below NONE for one that the catalogue lacks
    artist: i4
    autoplay: bool
    stand_in: bool  # a hit of a seed artist


class Start(Record):
    """A track that began to play. Its track and artist are as a seed has them."""

    track: i4
    artist: i4
    place: i4  # in the listener's timeline, or NONE if only the request tells of it
    skipped: bool


class Asked(Record):
    number: i8  # of this request: marks that hold it are current
    user: i8  # in the window, or NONE
    own: i8  # their row of the cache, or NOBODY
    at: i8
    session: i8  # the user's stored session that is neither a neighbour nor history, or NONE
    session_start: i8  # when `h` began
    session_over: bool  # `h` is the end of an earlier session
    stored: bool  # `h` comes from the log, not from `recent`
    discover: bool
    declared_only: bool
    located_only: bool
    regional: bool
    bans_artists: bool
    filters_many: bool  # it rules out more than a track or two
    # How many the listener has, of tracks and artists together.
    loves: i8
    bans: i8
    wanted: i8
    found: i8
    walks: i8
    varied: i8  # the number of the last request to `answer.keep_varied`
    max_per_artist: i8  # or 0
    only_candidates: bool
    # Which kinds of Rule it has.
    wants_tags: bool
    shuns_tags: bool
    boosts: bool


class Candidate(Record):
    weight: f8
    track: i4
    artist: i4
    reason: i4  # see `modes.reasons`
    is_filler: bool  # it is not near the seeds


class Key(Record):
    key: i8


class Rule(Record):
    """What a request says of a track, an artist or a tag."""

    key: i8  # see `scoring.request.rules`
    factor: f8
    is_wanted: bool
    is_shunned: bool


class Query(KernelArrays):
    asked = Single(Asked)
    seeds = RowColumn(SeedRecord, per="one")  # `h`, oldest first
    starts = RowColumn(Start, per="one")  # the request's, then stored ones: latest first
    # The number of the request that banned it. Negated, of the one whose candidate it is.
    banned = Column(i8, per="tracks")
    banned_artists = Column(i8, per="artists")
    verdicts = Column(i8, per="verdicts")  # these two are `state.facts.verdicts.Hashes`
    verdict_bounds = Column(i8, per="verdict_bounds")
    regions_allowed = Column(bool, per="regions")
    visits = Column(i8, per="users")  # see `walks.visit`
    best = Column(Scored, per="places")  # a heap of `found` tracks, until `close`
    tracks = Column(i4, per="places")
    scores = Column(f8, per="places")
    listing = Column(u1, per="listing")  # see `scoring.request.listing`
    pool = RowColumn(Candidate, per="one")  # see `modes.pool`
    rules = RowColumn(Rule, per="one")  # a hash table
    put_forward = RowColumn(i4, per="one")  # see `scoring.request.shaping`
    songs = RowColumn(Key, per="one")  # a hash table of those that a varied answer is closed to


@routine
def last_starts(query: Query) -> Array[Start]:
    return query.starts[0][:STARTS]


@routine
def is_shuffling(tables: Tables, query: Query) -> bool:
    """As the latest start that is stored says."""
    for start in last_starts(query):
        if start.place != NONE:
            return shuffle_of(tables.own_timeline[query.asked.own][start.place]) == 1
    return False


@routine
def is_counted(query: Query) -> bool:
    """Whether the listener's counts include the session, as they do a stored one."""
    return query.asked.stored and query.asked.session != NONE
