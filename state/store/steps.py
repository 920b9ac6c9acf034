"""Long jobs as generators of short steps, so that an event loop can answer between them."""

import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

Steps = Generator[None, None, None]

_STEP_SECONDS = 0.001
_POLL_SECONDS = 0.0002


def finish(steps: Iterable[None]) -> None:
    for _ in steps:
        pass


def paced(steps: Steps) -> Steps:
    """Join tiny steps into ones of about a millisecond."""
    try:
        deadline = time.perf_counter() + _STEP_SECONDS
        for _ in steps:
            if time.perf_counter() > deadline:
                yield
                deadline = time.perf_counter() + _STEP_SECONDS
    finally:
        steps.close()


class Background(ThreadPoolExecutor):
    """Runs calls that wait for the disk, one at a time, off the stepping thread."""

    def __init__(self) -> None:
        super().__init__(max_workers=1, thread_name_prefix="segue-disk")
        self._last: Future[object] | None = None

    def start(self, call: Callable[[], object]) -> Steps:
        yield from self._settled()
        self._last = self.submit(call)

    def run(self, call: Callable[[], object]) -> Steps:
        yield from self.start(call)
        yield from self._settled()

    def _settled(self) -> Steps:
        if self._last is not None:
            while wait([self._last], _POLL_SECONDS).not_done:
                yield
            self._last.result()
