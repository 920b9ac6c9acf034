"""The one engine behind serving, embedding, replay and training."""

from collections.abc import Callable, Iterable, Iterator
from typing import Self, cast

from msgspec.structs import replace

from scoring.browse import Browser
from scoring.hybrid.model import Hybrid
from scoring.lineup import Lineup, model_of
from scoring.model import Model
from scoring.models import DEFAULT_MODEL, MODELS
from scoring.modes.discover import fill_discoveries
from scoring.modes.next import fill_list
from scoring.modes.radio.queue import fill_queue
from scoring.modes.reasons import explain
from scoring.recordings import Recordings
from scoring.request.context import Context
from scoring.request.listing import Lister
from scoring.search import Searcher
from scoring.settings import EngineSettings
from state.digest import digest
from state.errors import SettingsChanged
from state.facts.batch import Batch, batch_of
from state.facts.export import export
from state.facts.names import LIST_ID
from state.facts.stamps import OLDEST, Arrival
from state.kernel import fields_of
from state.records import Totals
from state.settings import TableSettings
from state.state import State
from state.steps import Job, finish
from state.store import snapshot
from state.store.snapshot import Block, Snapshot, contents_of
from topics.errors import InvalidRequest
from topics.messages import Forget, Love, Play, Playlist, Track, TrackName
from topics.requests import Boost, Mode, Recommendation, Reply, Request, to_json
from topics.stats import Applied, Profile, Stats

__all__ = ["Applied", "Engine"]

DEFAULT_LENGTH = 20
_REPORTS, _SENT_BY_TOKEN = map(fields_of(Totals).index, ("reports", "sent_by_token"))
_DEFAULTS = EngineSettings()
_MODES: dict[Mode, Callable[[Context, Model, Request, int], list[int]]] = {
    "next": fill_list,
    "radio": fill_queue,
    "discover": fill_discoveries,
}


class Engine:
    """A deterministic function of the log. It has no clock, and is for one thread at a time."""

    def __init__(
        self,
        settings: EngineSettings = _DEFAULTS,
        state: State | None = None,
        lineup: Lineup | None = None,
    ) -> None:
        """`lineup` is that of these settings, if it is loaded already."""
        self.state = state or State(settings.tables)
        self._browser = Browser(self.state)
        self._searcher = Searcher(self.state, self._browser)
        self.recordings = Recordings(self.state)
        self.context = Context(self.state, settings)
        self._tracks, self._scores = self.context.query.tracks.data, self.context.query.scores.data
        self._totals = self.state.totals
        self._lister = Lister(self.state.tables, self.context.query)
        self.use(lineup or Lineup(settings))

    @property
    def settings(self) -> EngineSettings:
        return self.context.settings

    @settings.setter
    def settings(self, settings: EngineSettings) -> None:
        self.use(Lineup(settings))

    def use(self, lineup: Lineup) -> None:
        """Answer with other settings from now on. If they are refused, nothing changes."""
        stored, settings = self.state.settings, lineup.settings
        if settings.tables != stored:
            changes = ", ".join(
                f"{name} = {getattr(stored, name)}, not {getattr(settings.tables, name)}"
                for name in stored.__struct_fields__
                if getattr(stored, name) != getattr(settings.tables, name)
            )
            raise SettingsChanged(
                f"the tables were built with {changes}: change it back, or run `segue rebuild`"
            )
        self.context.settings, self.lineup = settings, lineup
        # By name, and by a variant's own file of weights.
        self._models: dict[tuple[str, str | None], Model] = {}
        self.hybrid = cast(Hybrid, self.model(DEFAULT_MODEL))

    @classmethod
    def restore(cls, settings: EngineSettings, blocks: Iterable[Block]) -> Self:
        return cls(settings, snapshot.restore(blocks, settings.tables.window_plays))

    @classmethod
    def rebuild(cls, settings: EngineSettings, blocks: Iterable[Block]) -> Self:
        """Derive every table again from the facts in a snapshot."""
        return cls(settings, snapshot.restore(blocks).rebuilt(settings.tables))

    def apply(self, batch: Batch, arrival: Arrival = OLDEST) -> Applied:
        applied = self.state.apply(batch, arrival)
        self.context.grow()
        return applied

    def applying(self, batch: Batch, arrival: Arrival, step: int) -> Job[Applied]:
        """As `State.applying`."""
        job = self.state.applying(batch, arrival, step)
        while True:
            try:
                next(job)
            except StopIteration as end:
                return end.value
            finally:
                self.context.grow()
            yield

    def recommend(self, request: Request) -> Reply:
        context, wanted = self.context, request.n or DEFAULT_LENGTH
        name, ranker = request.model or DEFAULT_MODEL, None
        if (variant := self._variant_for(request)) is not None:
            chosen = context.settings.variants[variant]
            name, ranker = model_of(chosen), chosen.ranker
            request = replace(request, weights=chosen.weights)
        model = self._models.get((name, ranker)) or self.model(name, ranker)
        if request.weights and not model.takes_weights:
            raise InvalidRequest(f"weights are for the paper model, not for {name}")
        reasons = _MODES[request.mode or "next"](context, model, request, wanted)
        found = len(reasons)
        # The plays and the list stand for the log's position, which only a worker knows.
        makings = self.lineup.digest, self._totals[_REPORTS], variant, name
        asked = request.user, request.at, request.mode
        tracks, hashed = self._lister.tracks(found, to_json(makings + asked))
        if not all(tracks):
            details = self.state.cache.details_of(context.listener, context.query.tracks[:found])
            tracks = list(map(Recommendation, self._scores[:found], *zip(*details, strict=True)))
        if self._totals[_SENT_BY_TOKEN] and request.user is not None:
            self._browser.add_own_uris(str(request.user), context.query.tracks[:found], tracks)
        if request.explain:
            texts = explain(model, self._tracks[:found].tolist(), reasons)
            for track, why in zip(tracks, texts, strict=True):
                track.reasons = why
        partial = request.user is not None and self.state.past.lacks(str(request.user))
        unmatched = context.names.unmatched()
        return Reply(request.id, tracks, LIST_ID % hashed, name, variant, partial, unmatched)

    def _variant_for(self, request: Request) -> str | None:
        """A request that chooses its own model or weights has none."""
        variants = self.context.settings.variants
        if request.variant is not None and request.variant not in variants:
            known = ", ".join(variants) or "none"
            raise InvalidRequest(f"there is no such variant: the settings have {known}")
        if request.variant or not variants or request.model or request.weights:
            return request.variant
        return None if request.user is None else self.lineup.variant_of(request.user)

    def model(self, name: str, ranker: str | None = None) -> Model:
        if (name, ranker) not in self._models:
            self._models[name, ranker] = self.lineup.make(self.context, name, ranker)
        return self._models[name, ranker]

    def warm(self) -> None:
        """Compile or load every kernel, by using each on a scratch engine."""
        engine = Engine(EngineSettings(tables=TableSettings(window_plays=8)))
        plays = [
            Play(user=user, played_at=400 * at, track_id=str(at), artist=str(at // 2))
            for user in "ab"
            for at in range(6)
        ]
        engine.apply(
            batch_of([*plays, Track(track_id="0", tags=["tag"]), Love(user="a", artist="0")])
        )
        for model in MODELS:
            for mode in _MODES:
                engine.recommend(Request(user="a", model=model, mode=mode, explain=True))
        engine.apply([Playlist(id="list", user="b", tracks=[TrackName(track_id="gone")])])
        engine.apply([Track(artist="0", title="0", location=it, track_id=it) for it in "12"])
        engine.apply([Track(artist="0", title="0", location="3")]), engine.ids_of_recordings(["0"])
        engine.profile("a"), engine.find("0", viewer="a"), list(engine.export())
        engine.apply([Forget(user="b"), *batch_of(plays)])
        engine.recommend(Request(user="a", recent=["none"], exclude=["none"]))
        boost = [Boost(tag="tag", factor=2)]
        engine.recommend(Request(user="a", candidates=["0"], boost=boost, explain=True))
        with engine.snapshot() as blocks:
            snapshot.restore(blocks)

    def preload(self) -> None:
        """As `Cache.preload`."""
        self.state.cache.preload()
        self.context.grow()

    def stats(self) -> Stats:
        return self.state.stats()

    def digest(self) -> str:
        return finish(digest(contents_of(self.state)))

    def snapshot(self) -> Snapshot:
        return Snapshot(self.state)

    def export(self) -> Iterator[Batch]:
        return export(self.state)

    def search(self, text: str, n: int = 10) -> list[Recommendation]:
        """Near matches by name."""
        return finish(self.searching(text, n))

    def searching(self, text: str, n: int, viewer: str | None = None) -> Job[list[Recommendation]]:
        """A listener as `viewer` finds no undeclared track that just one other has played."""
        return self._searcher.search(text, n, viewer)

    def find(
        self, artist: str, title: str | None = None, n: int = 1000, viewer: str | None = None
    ) -> list[Recommendation]:
        """The tracks of that name or, with no title, of that artist."""
        return self._browser.find(artist, title, n, viewer)

    def declared(self) -> Iterator[Track]:
        return (it for it in self.state.catalogue.declarations.messages() if isinstance(it, Track))

    def ids_of_recordings(self, mbids: list[str]) -> dict[str, str]:
        return finish(self.recordings.ids_of(mbids))

    def listeners(self, prefix: str = "", n: int = 50) -> list[str]:
        return finish(self.listing(prefix, n))

    def listing(self, prefix: str, n: int, part: str = "") -> Job[list[str]]:
        return self._browser.listeners(prefix, n, part)

    def profile(self, user: str) -> Profile | None:
        return self._browser.profile(user)

    def listens(self, user: str, after: int, before: int, n: int) -> list[Play]:
        return self._browser.listens(user, after, before, n)

    def forgotten_favorites(self, user: str, since: int, n: int) -> list[str]:
        return self._browser.forgotten_favorites(user, since, n)
