"""What a source of evidence declares. All of the model's layout follows from these."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from scoring.hybrid.evidence import Evidence
from scoring.request.query import Query
from state.kernel import Record
from state.tables import Tables

# A @routine.
Step = Callable[[Tables, Query, Evidence], None]


class Reason(NamedTuple):
    """What a listener is told of a track that would score less without some features."""

    text: str
    # One of these features must have a value.
    needs: tuple[str, ...]
    # These say much the same, and are left out with them.
    along_with: tuple[str, ...] = ()
    # Of the reasons on one topic, only the first that holds is given. Lower ranks come first.
    topic: str = ""
    rank: int = 100
    # Amounts that features must reach, where the text claims more than a trace.
    at_least: Mapping[str, float] = {}
    # The text where the session is an earlier one.
    after_a_break: str = ""


class Source(NamedTuple):
    """Each field of its four records is a feature, of type f4 and not negative.

    The ranker sees log2(1 + x) of each, so scale an amount to make its common values pass 1.
    """

    # For a track. The ranker sees its share of all such votes in percent, and its artist's share.
    track_votes: type[Record] = Record
    # For an artist. The ranker sees their share in percent.
    artist_votes: type[Record] = Record
    # Of a track on the shortlist.
    facts: type[Record] = Record
    # Of the request.
    context: type[Record] = Record

    # What a share of each kind of vote is worth, in choosing the shortlist and the likely artists.
    track_priors: Mapping[str, float] = {}
    artist_priors: Mapping[str, float] = {}

    # Casts votes, and so adds candidates.
    gather: Step | None = None
    # The same, once the votes are summed by artist and in all. It keeps those sums up itself.
    extend: Step | None = None
    # Fills in the facts. Any step may fill in the context.
    describe: Step | None = None
    # Changes the network's chances, in `evidence.values` by place on the shortlist. It is for
    # evidence that no log has enough of to train on.
    weigh: Step | None = None
    # The reason for a track whose chance that has raised, which goes before the network's.
    why_weighed: Callable[[Tables, Query, int], str | None] | None = None
    # The most tracks that `gather` or `extend` votes for. More is an error.
    most_candidates: int = 0
    # Sources take their steps in this order.
    turn: int = 100

    reasons: tuple[Reason, ...] = ()
