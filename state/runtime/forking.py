"""Work that only reads the state, shared among copies of this process."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO


def cores() -> int:
    """How many copies may work at once. Only Linux can fork a process that has threads."""
    return os.process_cpu_count() or 1 if sys.platform == "linux" else 1


class Copies(ExitStack):
    """Each does one job, and hands back its bytes.

    Only the calling thread goes on in a copy, so a job must take no lock that another may hold.
    """

    def start(self, jobs: Sequence[Callable[[], bytes]]) -> Iterator[bytes | None]:
        """Their results in order. None is for a job that failed, or could not be started."""
        results = list(map(self._start, jobs))
        return (result() for result in results)

    def _start(self, job: Callable[[], bytes]) -> Callable[[], bytes | None]:
        try:
            file = self.enter_context(TemporaryFile())  # noqa: SIM115
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                running = [os.fork()]
        except OSError:
            return lambda: None
        if not running[0]:
            _work_and_end(job, file)

        def result() -> bytes | None:
            _, status = os.waitpid(running.pop(), 0)
            file.seek(0)
            return None if status else file.read()

        def stop() -> None:
            if running:
                os.kill(running[0], signal.SIGKILL)
                os.waitpid(running[0], 0)

        self.callback(stop)
        return result


def _work_and_end(job: Callable[[], bytes], file: IO[bytes]) -> None:
    """Nothing of the parent's may be closed or flushed here."""
    try:
        file.write(job())
        file.flush()
        os._exit(0)
    finally:
        os._exit(1)
