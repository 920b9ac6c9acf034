"""Long jobs as generators of short steps, so that an event loop can answer between them."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator

type Job[Result] = Generator[None, None, Result]
Steps = Job[None]

_STEP_SECONDS = 0.001


def in_groups[Item](
    items: Iterable[Item], size_of: Callable[[Item], int], size: int
) -> Iterator[list[Item]]:
    """Each group but the last is the fewest items that reach the size."""
    group, total = [], 0
    for item in items:
        group.append(item)
        total += size_of(item)
        if total >= size:
            yield group
            group, total = [], 0
    if group:
        yield group


def finish[Result](job: Job[Result]) -> Result:
    try:
        while True:
            next(job)
    except StopIteration as end:
        return end.value


def paced[Result](job: Job[Result]) -> Job[Result]:
    """Join tiny steps into ones of about a millisecond."""
    try:
        while True:
            deadline = time.perf_counter() + _STEP_SECONDS
            next(job)
            while time.perf_counter() < deadline:
                next(job)
            yield
    except StopIteration as end:
        return end.value
    finally:
        job.close()
