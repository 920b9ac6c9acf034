"""Segue's models, by the name that a request gives."""

from collections.abc import Callable

from scoring.hybrid.model import Hybrid
from scoring.model import Model
from scoring.signals.blend import Paper
from scoring.signals.cooccurrence import ArtistPart, Cooccurrence, TrackPart
from scoring.signals.counting import Counting
from scoring.signals.greatest_hits import Cagh, Sagh
from scoring.signals.knn import Knn
from scoring.signals.popular import Popular
from scoring.signals.rules import AssociationRules, SequentialPatterns, SequentialRules

DEFAULT_MODEL = "hybrid"
# `Hybrid` is given its weights too.
MODELS: dict[str, Callable[..., Model]] = {
    DEFAULT_MODEL: Hybrid,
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
