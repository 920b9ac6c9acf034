"""Loading what a user names as `module:name`."""

import pkgutil
from typing import Any

from topics.errors import SegueError


class BadPlugin(SegueError):
    code = "bad_plugin"


def load_callable(name: str, setting: str) -> Any:
    try:
        found = pkgutil.resolve_name(name)
    except Exception as problem:
        raise BadPlugin(
            f"cannot load {name}, which {setting} names ({type(problem).__name__}: {problem})."
            " Give module:name, with the module installed or on PYTHONPATH"
        ) from None
    if not callable(found):
        raise BadPlugin(f"{setting} names {name}, which cannot be called: give module:name")
    return found
