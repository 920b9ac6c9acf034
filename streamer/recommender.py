"""Segue in a Python process."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import msgspec

from replay.writing import json_lines, write_export
from scoring.engine import Applied, Engine
from scoring.settings import EngineSettings
from state.facts.batch import batch_of, messages_of
from state.past.cache import DEFAULT_MB
from state.steps import finish
from streamer.durable import DurableEngine
from streamer.settings import InvalidSettings
from streamer.tokens import FILE_NAME, TokenFile
from topics.errors import InvalidMessage
from topics.requests import Recommendation, Reply, RequestFields
from topics.stats import Profile, Stats
from topics.validation import check_message, check_request

if TYPE_CHECKING:
    from streamer.importing import ImportSummary

StrPath = str | PathLike[str]


class Recommender:
    """A recommender in memory or, given a folder, one that keeps its state there.

    Threads may share it: their calls take turns. After `close`, every call raises StoreError.

    >>> with Recommender() as recommender:
    ...     applied = recommender.add(
    ...         {"user": "ana", "played_at": 1700000000 + 200 * i, "track_id": track}
    ...         for i, track in enumerate(["intro", "single", "closer"])
    ...     )
    ...     reply = recommender.recommend(recent=["intro"], model="knn")
    >>> applied.plays, sorted(track.track_id for track in reply.tracks)
    (3, ['closer', 'single'])
    """

    def __init__(
        self,
        folder: StrPath | None = None,
        settings: EngineSettings | Mapping[str, Any] | None = None,
        *,
        read_only: bool = False,
        cache_mb: int = DEFAULT_MB,
    ) -> None:
        """Open a recommender.

        Args:
            folder: Where the state is kept, created if missing. Without it, only in memory.
            settings: EngineSettings, or a dict like the TOML file's [engine] table. Without it,
                a folder keeps the table settings that it has.
            read_only: Share a folder that holds a store with other readers, and write nothing.
            cache_mb: Memory for the histories of listeners who have plays from before the window.
                It changes speed, and never an answer.
        """
        if isinstance(settings, Mapping):
            try:
                settings = msgspec.convert(settings, EngineSettings)
            except msgspec.ValidationError as problem:
                raise InvalidSettings(f"Invalid setting: {problem}") from None
        if type(cache_mb) is not int or cache_mb < 0:
            raise InvalidSettings("Invalid setting: cache_mb must be a whole number, 0 or more")
        path = None if folder is None else Path(folder).expanduser()
        self._durable = DurableEngine(path, settings, read_only=read_only, cache_mb=cache_mb)
        self._tokens = None if path is None else TokenFile(path / FILE_NAME)
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Checkpoint, and free the folder. Without it nothing is lost, but opening is slower."""
        with self._lock:
            self._durable.close()

    def recommend(self, **fields: Unpack[RequestFields]) -> Reply:
        """Recommend the next tracks. `RequestFields` describes each keyword.

        A wrong keyword or value raises InvalidRequest.
        """
        request = check_request(fields, time.time())
        with self._lock:
            self._durable.check_open()
            return self._durable.engine.recommend(request)

    def add(self, messages: Iterable[dict[str, Any]] | dict[str, Any]) -> Applied:
        """Store plays and other messages, durably. If one is invalid, none is stored.

        Args:
            messages: One dict or many. Each is a play, unless it has another `type`.
        """
        now, checked = time.time(), []
        for index, message in enumerate([messages] if isinstance(messages, dict) else messages):
            try:
                checked.append(check_message(message, now))
            except InvalidMessage as problem:
                raise InvalidMessage(f"message {index}: {problem}") from None
        with self._lock:
            applied = self._durable.store(batch_of(checked))
            self._checkpoint_if_due()
        return applied

    def import_files(
        self,
        paths: Iterable[StrPath] | StrPath,
        user: str | None = None,
        timezone: str | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        library: bool = False,
        day_first: bool | None = None,
    ) -> ImportSummary:
        """Import histories, playlists or tags, as `segue import` does.

        Args:
            paths: One file, folder or archive, or many.
            user: Whose plays these are, for files that do not say.
            timezone: The zone of times that have none, such as "Europe/London".
            columns: For each of Segue's fields, the file's column that holds it.
            library: Read the files as a library of tracks, and not as plays.
            day_first: Whether 01/02/2020 is in February, for files whose dates do not show it.
        """
        from replay.reading import ReadOptions, stream_history
        from streamer.importing import import_history

        self._durable.check_open()
        options = ReadOptions(user, timezone, dict(columns or {}), library, day_first)
        files = [paths] if isinstance(paths, str | PathLike) else list(paths)
        with stream_history(files, options, time.time()) as history, self._lock:
            summary = import_history(history, self._durable.store)
            self._checkpoint_if_due()
        return summary

    def _checkpoint_if_due(self) -> None:
        if self._durable.erasure_pending and self._tokens is not None:
            self._tokens.drop_ended(self._durable.engine.state.ledger)
        # No timer runs here, so an erasure cannot be left for later.
        if self._durable.erasure_pending or self._durable.checkpoint_due():
            self._durable.checkpoint_now()

    def forget(self, user: str | int) -> bool:
        """Erase `user` from memory and from the folder. False if there was no such user."""
        return self.add({"type": "forget", "user": user}).facts > 0

    @contextmanager
    def _engine(self) -> Iterator[Engine]:
        with self._lock:
            self._durable.check_open()
            yield self._durable.engine

    @property
    def settings(self) -> EngineSettings:
        return self._durable.engine.settings

    def stats(self, digest: bool = False) -> Stats:
        """Counts. `digest` adds a hash that is equal for equal states, and reads them whole."""
        with self._engine() as engine:
            stats = engine.stats()
            return msgspec.structs.replace(stats, digest=engine.digest()) if digest else stats

    def search(self, text: str, n: int = 10) -> list[Recommendation]:
        """Up to `n` tracks whose artist and title nearly match `text`, best first."""
        with self._engine() as engine:
            return engine.search(text, n)

    def listeners(self, prefix: str = "", n: int = 50) -> list[str]:
        """Up to `n` names of users that start with `prefix`."""
        with self._engine() as engine:
            return engine.listeners(prefix, n)

    def profile(self, user: str | int) -> Profile | None:
        """The count of plays, top artists and recent tracks of `user`. None without plays."""
        with self._engine() as engine:
            return engine.profile(str(user))

    def export(self, path: StrPath) -> int:
        """Write every fact to `path`, for `import_files` to read back, and return how many."""
        with self._engine() as engine:
            return write_export(Path(path), exported(engine))

    def backup(self, path: StrPath) -> None:
        """Write the whole state to a new file at `path`, for `segue restore`."""
        with self._lock:
            finish(self._durable.backup(Path(path)))


def exported(engine: Engine) -> Iterator[bytes]:
    """An engine's facts as JSON Lines."""
    return json_lines(message for batch in engine.export() for message in messages_of(batch))
