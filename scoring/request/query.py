"""A request as kernels see it: its session, what it rules out, and its answer so far."""

from scoring.heap import Scored
from state.kernel import Column, KernelArrays, Record, RowColumn, Single, f8, i4, i8, routine
from state.tables import NONE


class SeedRecord(Record):
    track: i4  # below NONE for one that the catalogue lacks
    artist: i4
    autoplay: bool
    stand_in: bool  # a hit of a seed artist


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
    regional: bool
    bans_artists: bool
    filters_many: bool  # it rules out more than a track or two
    # How many the listener has, of tracks and artists together.
    loves: i8
    bans: i8
    wanted: i8
    found: i8
    walks: i8


class Query(KernelArrays):
    asked = Single(Asked)
    seeds = RowColumn(SeedRecord, per="one")  # `h`, oldest first
    banned = Column(i8, per="tracks")  # the number of the request that banned it
    banned_artists = Column(i8, per="artists")
    verdicts = Column(i8, per="verdicts")  # these two are `state.facts.verdicts.Hashes`
    verdict_bounds = Column(i8, per="verdict_bounds")
    regions_allowed = Column(bool, per="regions")
    visits = Column(i8, per="users")  # see `walks.visit`
    best = Column(Scored, per="places")  # a heap of `found` tracks, until `close`
    tracks = Column(i4, per="places")
    scores = Column(f8, per="places")


@routine
def is_counted(query: Query) -> bool:
    """Whether the listener's counts include the session, as they do a stored one."""
    return query.asked.stored and query.asked.session != NONE
