"""What one request has found out about its candidate tracks and their artists."""

from scoring.hybrid.names import CONTEXT
from state.kernel import routine
from state.runtime.lanes import LANES, lanes_of, spread, store
from state.runtime.rows import Array
from state.runtime.table import Column, Single, Table, record
from state.tables import AUTOPLAYED, CHOSEN

# More than the sources' bounds, added up, can bring.
MOST_SLOTS = 20_000
SEEDS = 50
AUTOPLAY_TRUST = AUTOPLAYED / CHOSEN

# `back` is how many seeds ago it was last played, counted from 1, or 0 if it is no seed.
CANDIDATE = record(track="i4", artist="i4", artist_slot="i2", back="i1", repeats="i1")
NEIGHBOUR = record(session="i4", position="i4", trust="f4", back="i1", in_order="i1", own="?")


class Evidence(Table):
    """Things have slots from 1 on, in the order they are met. Artist slot 0 is for no artist."""

    used = Single(record(candidates="i8", artists="i8", neighbours="i8", shortlisted="i8"))
    track_slots = Column("u2", per="tracks")
    artist_slots = Column("u2", per="artists")
    session_slots = Column("u2", per="sessions")
    candidates = Column(CANDIDATE, per="slots")
    artists = Column("i4", per="slots")
    neighbours = Column(NEIGHBOUR, per="slots")
    # These have a lane for each name of `TRACK`, and the last for each of `FACT`.
    of_tracks = Column("f4", per="lanes")
    of_artists = Column("f4", per="lanes")
    artist_facts = Column("f4", per="lanes")
    totals = Column("f4", per="lanes")
    context = Column("f4", per="context")
    # Working space, by slot.
    values = Column("f8", per="slots")
    shortlist = Column("i4", per="slots")

    def __init__(self) -> None:
        super().__init__()
        self.extend("slots", MOST_SLOTS)
        self.extend("lanes", MOST_SLOTS * LANES)
        self.extend("context", len(CONTEXT))


@routine
def track_slot(evidence: Evidence, track: int, artist: int) -> int:
    """Without a branch, because whether a track is new cannot be predicted."""
    free, known = evidence.used.candidates, evidence.track_slots[track]
    slot = known + (known == 0) * free
    evidence.track_slots[track] = slot
    evidence.candidates[free].track, evidence.candidates[free].artist = track, artist
    evidence.used.candidates = free + (known == 0)
    return slot


@routine
def artist_slot(evidence: Evidence, artist: int) -> int:
    if artist < 0:
        return 0
    free, known = evidence.used.artists, evidence.artist_slots[artist]
    slot = known + (known == 0) * free
    evidence.artist_slots[artist], evidence.artists[free] = slot, artist
    evidence.used.artists = free + (known == 0)
    return slot


@routine
def of_track(evidence: Evidence, track: int, artist: int) -> Array:
    start = track_slot(evidence, track, artist) * LANES
    return lanes_of(evidence.of_tracks, start)


@routine
def facts_of(evidence: Evidence, artist: int) -> Array:
    return lanes_of(evidence.artist_facts, artist_slot(evidence, artist) * LANES)


@routine
def forget_request(evidence: Evidence) -> None:
    used, zero = evidence.used, spread(0)
    for slot in range(1, used.candidates):
        candidate = evidence.candidates[slot]
        evidence.track_slots[candidate.track] = candidate.back = candidate.repeats = 0
        store(evidence.of_tracks, slot * LANES, zero)
    for slot in range(used.artists):
        if slot:
            evidence.artist_slots[evidence.artists[slot]] = 0
        store(evidence.of_artists, slot * LANES, zero)
        store(evidence.artist_facts, slot * LANES, zero)
    for neighbour in evidence.neighbours[1 : used.neighbours]:
        evidence.session_slots[neighbour.session] = 0
    for start in range(0, len(evidence.context), LANES):
        store(evidence.context, start, zero)
    used.candidates = used.artists = used.neighbours = 1
