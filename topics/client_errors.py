"""What a caller of the service can be told, apart from faults in what it sent."""

from topics.errors import InvalidRequest, SegueError
from topics.requests import Problem


class Overloaded(SegueError):
    """Too much is waiting. Try again after a pause."""

    code = "overloaded"


class Unavailable(SegueError):
    """The broker or the worker cannot serve now. Trying again is safe."""

    code = "unavailable"


class TimedOut(Unavailable, TimeoutError):
    """No answer came in time. Trying again is safe."""


class BrokerRefusal(SegueError):
    """Kafka refuses these settings or credentials, so trying again will not help."""

    code = "broker_refusal"


def error_of(problem: Problem) -> SegueError:
    """The exception that an error reply stands for."""
    kinds = {kind.code: kind for kind in (InvalidRequest, Overloaded, Unavailable)}
    error = kinds.get(problem.code, SegueError)(problem.message)
    error.code = problem.code
    return error
