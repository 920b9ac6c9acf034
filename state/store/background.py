"""Waiting for the disk in steps, so that an event loop can answer meanwhile."""

from collections.abc import Callable
from threading import Thread
from typing import Self

from state.steps import Steps

_POLL_SECONDS = 0.0002


class Background:
    """Runs calls that wait for the disk, one at a time, off the stepping thread.

    It is no ThreadPoolExecutor, since that refuses work when a store is closed from `atexit`.
    """

    def __init__(self) -> None:
        self._thread: Thread | None = None
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread is not None:
            self._thread.join()

    def start(self, call: Callable[[], object]) -> Steps:
        yield from self._settled()
        thread = Thread(target=self._call, args=[call], name="segue-disk")
        thread.start()
        self._thread = thread

    def run(self, call: Callable[[], object]) -> Steps:
        yield from self.start(call)
        yield from self._settled()

    def _call(self, call: Callable[[], object]) -> None:
        try:
            call()
        except Exception as error:
            self._error = error

    def _settled(self) -> Steps:
        while self._thread is not None and self._thread.is_alive():
            self._thread.join(_POLL_SECONDS)
            yield
        if self._error is not None:
            raise self._error
