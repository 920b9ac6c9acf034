"""Errors that are meant for the user to read."""


class SegueError(Exception):
    """A refusal whose message names the cause. `code` is its name in an error reply."""

    code = "error"


class InvalidMessage(SegueError, ValueError):
    code = "invalid_message"


class InvalidRequest(SegueError, ValueError):
    code = "invalid_request"
