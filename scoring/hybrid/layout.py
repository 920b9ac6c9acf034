"""The features, the working space and the steps that follow from the sources' declarations."""

import pkgutil
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from scoring.hybrid import sources
from scoring.hybrid.evidence import Evidence
from scoring.hybrid.source import Source, Step
from scoring.hybrid.visits import SEARCHED_REPORTS, STRETCH
from scoring.hybrid.weights_file import read_shipped
from scoring.request.query import Query
from state.kernel import ROWS_AT_ONCE, Column, Record, Single, f4, fields_of, routine
from state.tables import Tables
from topics import limits

ARTIST_SHARE = "artist_share_"
_MOST_SLOTS = 2**16


def _find_sources() -> dict[str, Source]:
    names = [module.name for module in pkgutil.iter_modules(sources.__path__)]
    found = {name: import_module(f"{sources.__name__}.{name}").SOURCE for name in names}
    return dict(sorted(found.items(), key=lambda it: (it[1].turn, it[0])))


SOURCES = _find_sources()
# Sums are rounded in the order of the features. That of the shipped weights keeps every score.
_PLACES = {name: at for at, name in enumerate(read_shipped().features + read_shipped().context)}


def _joined(part: Callable[[Source], type[Record]]) -> Any:
    """A record with these fields of every source."""
    names = [name for source in SOURCES.values() for name in fields_of(part(source))]
    names.sort(key=lambda name: _PLACES.get(name, len(_PLACES)))
    if len(set(names)) < len(names):
        raise TypeError(f"two sources declare the feature {max(names, key=names.count)}")
    return type("Joined", (Record,), {"__annotations__": dict.fromkeys(names, f4)})


TrackVotes = _joined(lambda source: source.track_votes)
ArtistVotes = _joined(lambda source: source.artist_votes)
Facts = _joined(lambda source: source.facts)
ContextFeatures = _joined(lambda source: source.context)

TRACK_VOTES, CONTEXT = fields_of(TrackVotes), fields_of(ContextFeatures)
# What the ranker sees of each candidate.
FEATURES = (
    *TRACK_VOTES,
    *(ARTIST_SHARE + name for name in TRACK_VOTES),
    *fields_of(ArtistVotes),
    *fields_of(Facts),
)
# Slot 0 stands for none, and `track_slot` writes to the one after the last.
SLOTS = 2 + limits.CANDIDATES + sum(source.most_candidates for source in SOURCES.values())
if len(set(FEATURES)) < len(FEATURES):
    raise TypeError(f"two features are named {max(FEATURES, key=FEATURES.count)}")
if SLOTS > _MOST_SLOTS:
    raise TypeError(f"the sources declare {SLOTS:,} candidates, over the limit of {_MOST_SLOTS:,}")


class DeclaredEvidence(Evidence):
    track_votes: Any = Column(TrackVotes, per="slots")
    summed_votes: Any = Column(TrackVotes, per="slots")
    artist_votes: Any = Column(ArtistVotes, per="slots")
    facts: Any = Column(Facts, per="slots")
    features = Column(f4, per="features")  # see `features_of`
    context = Single(ContextFeatures)
    track_totals = Single(TrackVotes)
    artist_totals = Single(ArtistVotes)
    declared_priors = Single(TrackVotes)
    track_priors = Single(TrackVotes)
    summed_priors = Single(TrackVotes)
    artist_priors = Single(ArtistVotes)
    track_weights = Single(TrackVotes)
    artist_weights = Single(ArtistVotes)

    def __init__(self) -> None:
        super().__init__()
        self.extend("slots", SLOTS)
        self.extend("features", len(CONTEXT) + (SLOTS + ROWS_AT_ONCE) * len(FEATURES))
        self.extend("stretches", SEARCHED_REPORTS // STRETCH + 1)
        for source in SOURCES.values():
            for name, prior in source.track_priors.items():
                self.declared_priors[name] = prior
            for name, prior in source.artist_priors.items():
                (self.summed_priors if name in TRACK_VOTES else self.artist_priors)[name] = prior


@routine
def _do_nothing(tables: Tables, query: Query, evidence: Evidence) -> None:
    pass


def _then(before: Step, step: Step, source: int, most_candidates: int) -> Step:
    @routine
    def both(tables: Tables, query: Query, evidence: Evidence) -> None:
        before(tables, query, evidence)
        progress = evidence.progress
        progress.source = source
        progress.most_candidates = min(progress.candidates + most_candidates, SLOTS - 1)
        step(tables, query, evidence)

    return both


def _in_turn(steps: Iterable[Step | None], adds_candidates: bool) -> Step:
    """One routine that takes each source's step."""
    whole: Step = _do_nothing
    for number, (source, step) in enumerate(zip(SOURCES.values(), steps, strict=True)):
        if step is not None:
            whole = _then(whole, step, number, source.most_candidates * adds_candidates)
    return whole


gather = _in_turn((source.gather for source in SOURCES.values()), adds_candidates=True)
extend = _in_turn((source.extend for source in SOURCES.values()), adds_candidates=True)
weigh = _in_turn((source.weigh for source in SOURCES.values()), adds_candidates=False)
describe = _in_turn((source.describe for source in SOURCES.values()), adds_candidates=False)
