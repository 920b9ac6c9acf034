"""Engine settings as a file that `--config` loads."""

from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from scoring.settings import EngineSettings
from state.store.disk import whole_file


def as_toml(settings: EngineSettings, without: tuple[str, ...] = ()) -> str:
    engine = _given(msgspec.to_builtins(settings), without)
    variants = engine.pop("variants", None)
    return tomli_w.dumps(_given({"engine": engine, "variants": variants}))


def write_settings(path: Path, given: dict[str, Any], engine: EngineSettings) -> None:
    """Write a settings file's values with another `[engine]`, privately if there is a password.

    Its paths stay as they are, since they start from the working folder and not from the file's.
    """
    others = {name: value for name, value in given.items() if name not in ("engine", "variants")}
    text = f"{tomli_w.dumps(others)}\n{as_toml(engine)}".lstrip()
    mode = 0o600 if "sasl_password" in given.get("kafka", ()) else 0o666
    with whole_file(path, replace=True, mode=mode) as file:
        file.write(text.encode())


def _given(value: Any, without: tuple[str, ...] = ()) -> Any:
    """TOML has no null: an absent key stands for it."""
    if isinstance(value, dict):
        return {
            name: _given(each, without)
            for name, each in value.items()
            if each not in (None, {}) and name not in without
        }
    return value
