"""Every model, by the name that a request gives."""

from collections.abc import Callable

from scoring.hybrid.model import Hybrid
from scoring.model import Model
from scoring.request.context import Context
from scoring.signals.blend import Paper
from scoring.signals.cooccurrence import ArtistPart, Cooccurrence, TrackPart
from scoring.signals.counting import Counting
from scoring.signals.greatest_hits import Cagh, Sagh
from scoring.signals.knn import Knn
from scoring.signals.popular import Popular
from scoring.signals.rules import AssociationRules, SequentialPatterns, SequentialRules

MODELS: dict[str, Callable[[Context], Model]] = {
    "hybrid": Hybrid,
    "paper": Paper,
    "knn": Knn,
    "cooccurrence": Cooccurrence,
    "cooccurrence-track": TrackPart,
    "cooccurrence-artist": ArtistPart,
    "popular": Popular,
    "sagh": Sagh,
    "cagh": Cagh,
    "association-rules": AssociationRules,
    "sequential-patterns": SequentialPatterns,
    "sequential-rules": SequentialRules,
    "counting": Counting,
}
