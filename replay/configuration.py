"""Engine settings as a file that `--config` loads."""

from typing import Any

import msgspec
import tomli_w

from scoring.settings import EngineSettings


def as_toml(settings: EngineSettings) -> str:
    return tomli_w.dumps({"engine": _given(msgspec.to_builtins(settings))})


def _given(value: Any) -> Any:
    """TOML has no null: an absent key stands for it."""
    if isinstance(value, dict):
        return {name: _given(each) for name, each in value.items() if each is not None}
    return value
