"""What reads one listener's history, apart from a request for tracks. Each can be passed on."""

from typing import Any, ClassVar

from msgspec import Struct

from scoring.engine import Engine
from streamer.worker.pacing import Pacer
from topics import limits
from topics.messages import Play
from topics.requests import Recommendation
from topics.stats import Profile


class ProfileOf(Struct, tag=True):
    gives: ClassVar[Any] = Profile | None
    # Otherwise the window will do, while the listener's shard is not at hand.
    needs_past: ClassVar[bool] = True

    async def run(self, engine: Engine, user: Any, pacer: Pacer) -> Profile | None:
        return engine.profile(user)


class Search(Struct, tag=True):
    """What a listener may find depends on what they have played. An operator has no `user`."""

    gives: ClassVar[Any] = list[Recommendation]
    needs_past: ClassVar[bool] = False
    words: str
    artist: str
    title: str
    n: int | None

    async def run(self, engine: Engine, user: Any, pacer: Pacer) -> list[Recommendation]:
        if self.words:
            return await pacer.run_in_turns(engine.searching(self.words, self.n or 10, user))
        return engine.find(self.artist, self.title or None, self.n or limits.LIST_LENGTH, user)


class PastSize(Struct, tag=True):
    """How much of a listener's quota of plays has left the window."""

    gives: ClassVar[Any] = int
    needs_past: ClassVar[bool] = False

    async def run(self, engine: Engine, user: Any, pacer: Pacer) -> int:
        return engine.state.past.head_of(user).reports


class Listens(Struct, tag=True):
    gives: ClassVar[Any] = list[Play]
    needs_past: ClassVar[bool] = True
    after: int
    before: int
    n: int

    async def run(self, engine: Engine, user: Any, pacer: Pacer) -> list[Play]:
        return engine.listens(user, self.after, self.before, self.n)


class ForgottenFavorites(Struct, tag=True):
    gives: ClassVar[Any] = list[str]
    needs_past: ClassVar[bool] = True
    since: int
    n: int

    async def run(self, engine: Engine, user: Any, pacer: Pacer) -> list[str]:
        return engine.forgotten_favorites(user, self.since, self.n)


Lookup = ProfileOf | Search | PastSize | Listens | ForgottenFavorites
