"""Segue in a Python process."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise, starmap
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, Unpack

import msgspec

from replay.writing import json_lines, write_export
from scoring.engine import Applied, Engine
from scoring.lineup import Lineup
from scoring.settings import EngineSettings, InvalidSettings, engine_settings
from state.facts.batch import BATCH_ROWS, batch_of, messages_of
from state.kernel import Copies, cores
from state.past.cache import DEFAULT_MB
from state.steps import finish
from streamer.durable import DurableEngine
from streamer.served_file import append_served
from streamer.tokens import FILE_NAME, TokenFile
from topics.errors import InvalidMessage, InvalidRequest
from topics.requests import Recommendation, Reply, Request, RequestFields
from topics.served import Served
from topics.stats import Profile, Stats
from topics.validation import check_message, check_request

if TYPE_CHECKING:
    from streamer.importing import ImportSummary

StrPath = str | PathLike[str]
_LISTS_AT_ONCE = 100
_REQUESTS_FOR_A_CORE = 1000
_decode_replies = msgspec.msgpack.Decoder(list[Reply]).decode


class Frame(Protocol):
    """Of pandas or polars."""

    @property
    def columns(self) -> Any: ...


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
        log_served: bool = False,
    ) -> None:
        """Open a recommender.

        Args:
            folder: Where the state is kept, created if missing. Without it, only in memory.
            settings: EngineSettings, or a dict like the TOML file's [engine] table, which may
                hold `variants` too. Without it, a folder keeps the table settings that it has.
            read_only: Share a folder that holds a store with other readers, and write nothing.
            cache_mb: Memory for the histories of listeners who have plays from before the window.
                It changes speed, and never an answer.
            log_served: Log every list to served.jsonl in the folder, for `segue experiment`.
        """
        settings = None if settings is None else engine_settings(settings)
        if log_served and (folder is None or read_only):
            raise InvalidSettings("Invalid setting: log_served needs a folder to write in")
        if type(cache_mb) is not int or cache_mb < 0:
            raise InvalidSettings("Invalid setting: cache_mb must be a whole number, 0 or more")
        path = None if folder is None else Path(folder).expanduser()
        self._durable = DurableEngine(path, settings, read_only=read_only, cache_mb=cache_mb)
        self._tokens = None if path is None else TokenFile(path / FILE_NAME)
        self._lock, self._may_compact = threading.RLock(), path is not None and not read_only
        self._served_folder = path if log_served else None
        self._unlogged: list[Served] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Checkpoint, and free the folder. Without it nothing is lost, but opening is slower."""
        with self._lock, closing(self._durable):
            self._log_served()

    def recommend(self, **fields: Unpack[RequestFields]) -> Reply:
        """Recommend the next tracks. `RequestFields` describes each keyword.

        A wrong keyword or value raises InvalidRequest.
        """
        request = check_request(fields, time.time())
        with self._lock:
            return self._answer(request)

    def recommend_many(self, requests: Iterable[RequestFields]) -> list[Reply]:
        """The replies to many requests, in order, all from one state and one "now".

        Each is a dict of `recommend`'s keywords. An error names the place of its request.
        """
        now, asked = time.time(), list(requests)

        def answers(places: range) -> list[Reply]:
            replies = []
            for index in places:
                try:
                    replies.append(self._answer(check_request(asked[index], now)))
                except InvalidRequest as problem:
                    raise InvalidRequest(f"request {index}: {problem}") from None
            return replies

        def packed(places: range) -> bytes:
            return msgspec.msgpack.encode(answers(places))

        with self._lock, Copies() as copies:
            count = max(1, min(self._usable_cores(), len(asked) // _REQUESTS_FOR_A_CORE))
            bounds = (len(asked) * part // count for part in range(count + 1))
            first, *others = starmap(range, pairwise(bounds))
            # The first answer may load kernels, which each copy would do again.
            replies = answers(first[:1])
            results = copies.start([partial(packed, it) for it in others])
            replies += answers(first[1:])
            for places, result in zip(others, results, strict=True):
                # What went wrong in a copy is raised here.
                replies += answers(places) if result is None else _decode_replies(result)
        return replies

    def _usable_cores(self) -> int:
        """RocksDB's compactions hold locks, and so may a user's model. A log has one writer."""
        reads_live_store = self._may_compact and self._durable.engine.state.horizon
        return 1 if reads_live_store or self.settings.models or self._served_folder else cores()

    def _answer(self, request: Request) -> Reply:
        self._durable.check_open()
        reply = self._durable.engine.recommend(request)
        if self._served_folder is not None:
            self._unlogged.append(Served.of(request, reply, time.time()))
            if len(self._unlogged) >= _LISTS_AT_ONCE:
                self._log_served()
        return reply

    def _log_served(self) -> None:
        if self._served_folder is not None and self._unlogged:
            append_served(self._served_folder, self._unlogged, self._durable.engine.state.ledger)
            self._unlogged.clear()

    def add(self, messages: Iterable[dict[str, Any]] | dict[str, Any] | Frame) -> Applied:
        """Store plays and other messages, durably. If one is invalid, none is stored.

        Args:
            messages: One dict or many. Each is a play, unless it has another `type`. Or a
                pandas or polars frame, with the columns of a table that `import_files` reads.
        """
        if hasattr(type(messages), "columns"):
            return self._add_frame(messages)
        many: Any = [messages] if isinstance(messages, dict) else messages
        now, checked = time.time(), []
        for index, message in enumerate(many):
            try:
                checked.append(check_message(message, now))
            except InvalidMessage as problem:
                raise InvalidMessage(f"message {index}: {problem}") from None
        with self._lock:
            applied = self._durable.store(batch_of(checked))
            self._checkpoint_if_due()
        return applied

    def _add_frame(self, frame: Any) -> Applied:
        from replay.reading import ReadOptions, UnreadableFile, stream_history

        applied = Applied()
        if getattr(frame, "shape", (1,))[0] == 0:
            return applied
        try:
            with stream_history([frame], ReadOptions(), time.time()) as history, self._lock:
                for reason, rows in history.left_out.items():
                    raise InvalidMessage(f"nothing was stored: {reason}: {rows}")
                for batch in history.batches(BATCH_ROWS):
                    applied += self._durable.store(batch)
                self._checkpoint_if_due()
        except UnreadableFile as problem:
            raise InvalidMessage(str(problem)) from None
        return applied

    def import_files(
        self,
        paths: Iterable[StrPath | Frame] | StrPath | Frame,
        user: str | None = None,
        timezone: str | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        library: bool = False,
        day_first: bool | None = None,
    ) -> ImportSummary:
        """Import histories, playlists or tags, as `segue import` does.

        Args:
            paths: One file, folder, archive or frame, or many.
            user: Whose plays these are, for files that do not say.
            timezone: The zone of times that have none, such as "Europe/London".
            columns: For each of Segue's fields, the file's column that holds it.
            library: Read the files, or a folder of audio files, as a library of tracks.
            day_first: Whether 01/02/2020 is in February, for files whose dates do not show it.
        """
        from replay.reading import ReadOptions, listed, stream_history
        from streamer.importing import import_history

        self._durable.check_open()
        options = ReadOptions(user, timezone, dict(columns or {}), library, day_first)
        with stream_history(listed(paths), options, time.time()) as history, self._lock:
            summary = import_history(history, self._durable.store, known=self._durable.engine)
            self._checkpoint_if_due()
        return summary

    def _checkpoint_if_due(self) -> None:
        self._log_served()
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

    def reload(self, settings: EngineSettings | Mapping[str, Any] | None = None) -> None:
        """Read the weights again or, given settings, change to those. A refusal changes nothing.

        Other threads' requests go on meanwhile. `[engine.tables]` cannot change.
        """
        lineup = Lineup(self.settings if settings is None else engine_settings(settings))
        with self._engine() as engine:
            engine.use(lineup)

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
