"""What a run's figures rest on: the version, the dates and the weights."""

from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import polars as pl
from msgspec import Struct

from replay.evaluation.contenders import changed
from replay.evaluation.corpus import Corpus
from replay.evaluation.query_loop import Asker
from scoring.hybrid import weights_file
from scoring.models import DEFAULT_MODEL
from topics import __version__

# The first and the last day, in UTC.
Period = tuple[str, str]


class WeightsUsed(Struct):
    # None for the shipped weights.
    file: str | None
    sha256: str
    about: str
    # Why they may have seen the answers, if they may.
    warning: str | None


class Provenance(Struct):
    version: str
    # Playlists have neither.
    data_period: Period | None
    test_period: Period | None
    # By the label of each `hybrid`.
    weights: dict[str, WeightsUsed]


def _day(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}"


def _weights_in(file: str | None, first_query: int | None) -> WeightsUsed:
    data = (Path(file) if file else weights_file.SHIPPED).read_bytes()
    stored, warning = weights_file.decode(data), None
    if first_query is None and file is None:
        warning = "were fitted to the playlists of Yes.com and of Politecnico di Milano"
    elif first_query is not None and first_query < (stored.until or 0):
        plays = "plays" if file else "Last.fm 1K's plays"
        warning = f"were fitted to {plays} until {_day(stored.until or 0)}, in the test period"
    return WeightsUsed(file, sha256(data).hexdigest()[:12], stored.about, warning)


def provenance_of(corpus: Corpus, queries: pl.DataFrame, asker: Asker) -> Provenance:
    data_period = test_period = first_query = None
    if corpus.is_timed:
        # Players with no clock stamp their plays in 1970, and those are in no session.
        times = corpus.times[corpus.sessions["position"].to_numpy()]
        asked = corpus.times[queries["position"].to_numpy()]
        data_period, test_period = ((_day(it.min()), _day(it.max())) for it in (times, asked))
        first_query = int(asked.min())
    weights = {
        it.label: _weights_in(changed(asker.settings, it.changes).ranker, first_query)
        for it in asker.contenders
        if it.model == DEFAULT_MODEL
    }
    return Provenance(__version__, data_period, test_period, weights)
