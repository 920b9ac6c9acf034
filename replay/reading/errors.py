"""Why a file cannot be read."""

from topics.errors import SegueError


class UnreadableFile(SegueError, ValueError):
    """Stops the whole import."""

    code = "unreadable_file"


class MalformedFile(UnreadableFile):
    """Exports come with unrelated files, so inside a folder or an archive this is only noted."""


class UnknownLayout(MalformedFile):
    """It can be read, and holds nothing that Segue knows."""


def first_line(problem: BaseException) -> str:
    """The gist of a library's error."""
    return str(problem).partition("\n")[0][:200]
