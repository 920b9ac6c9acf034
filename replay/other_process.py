"""A call in a new process. Polars cannot fork, and `multiprocessing` reruns a user's script."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Any


@contextmanager
def in_another_process[T](
    function: Callable[..., T], *arguments: Any
) -> Iterator[Callable[[], T | None]]:
    """Gives a way to wait for the result, which is None if the process failed."""
    with TemporaryFile() as call:
        pickle.dump((function, arguments), call)
        call.seek(0)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.Popen(
            command, stdin=call, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
        )

    def result() -> T | None:
        output, _ = process.communicate()
        return None if process.returncode else pickle.loads(output)

    with process:
        try:
            yield result
        finally:
            process.kill()


if __name__ == "__main__":
    called, given = pickle.load(sys.stdin.buffer)
    pickle.dump(called(*given), sys.stdout.buffer)
