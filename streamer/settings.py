"""Every setting, from flags, SEGUE_* variables and a TOML file, in that order of precedence."""

import difflib
import logging
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import msgspec
from msgspec import Meta, Struct

from scoring.settings import EngineSettings, InvalidSettings
from topics.settings import KafkaSettings

log = logging.getLogger("segue")

DEFAULT_FOLDER = Path("segue-data")
CONFIG_VARIABLE = "SEGUE_CONFIG"
# Kubernetes gives each pod such variables for every service, and one may be named segue.
_SERVICE_LINK = re.compile(r"\w+_PORT=(tcp|udp|sctp)://|\w+_SERVICE_(HOST|PORT)|\w+_PORT_\d+_")


class Quota(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The most that a listener's token may store: several times a lifetime's listening."""

    # A playlist's entries count as plays.
    plays: Annotated[int, Meta(ge=0)] = 3_000_000
    playlists: Annotated[int, Meta(ge=0)] = 20_000
    # Spellings of tracks, and sources, that nobody had sent before.
    new_tracks: Annotated[int, Meta(ge=0)] = 500_000
    loves_and_bans: Annotated[int, Meta(ge=0)] = 50_000


class SubsonicSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # The server to stand in front of.
    url: str | None = None
    # An account that sees the whole library.
    user: str | None = None
    password: str | None = None
    sync_seconds: Annotated[float, Meta(gt=0)] = 3600
    # Save each listener's mixes at their first call of the day.
    daily_mixes: bool = False

    def __post_init__(self) -> None:
        if self.url is not None and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", self.url):
            raise ValueError("url must be like http://127.0.0.1:4533, with no password in it")
        if (self.user is None) != (self.password is None):
            raise ValueError("user and password go together")


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Only `engine` and `share_listening` change results."""

    # HOST:PORT, or several with commas between. Without it the worker is embedded.
    broker: str | None = None
    # Hold only the listeners of the shards that this worker is assigned.
    sharded: bool = False
    data: Path = DEFAULT_FOLDER
    # Memory for listeners' pasts.
    cache_mb: Annotated[int, Meta(ge=0)] = 512
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    # 0 takes any free port.
    port: Annotated[int, Meta(ge=0, le=65535)] = 8000
    # Ask for tokens on loopback too, as a reverse proxy needs.
    require_tokens: bool = False
    # The file of token hashes, which workers can share. By default it is in `data`.
    tokens: Path | None = None
    # In a small community, let a listener's token draw on the others' listening.
    share_listening: bool = False
    # Log every list that is served to served.jsonl, in `data`.
    log_served: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    # A request that has waited in Kafka for this many seconds is dropped.
    request_expiry: Annotated[float, Meta(gt=0)] = 15
    # The longest that a request waits for its `after`, in seconds.
    after_timeout: Annotated[float, Meta(gt=0)] = 5
    # At start, go on from the topic's oldest record where the folder's own position is gone.
    accept_gap: bool = False
    quota: Quota = Quota()
    subsonic: SubsonicSettings = SubsonicSettings()
    kafka: KafkaSettings = KafkaSettings()
    engine: EngineSettings = EngineSettings()

    def __post_init__(self) -> None:
        if self.sharded:
            if not self.broker:
                raise ValueError("sharded needs a broker: give --broker")
            kafka = self.kafka
            kafka.check_names((*kafka.topics, *kafka.compacted_topics, *kafka.passing_topics))


def load_settings(
    config: Path | None = None,
    *,
    environment: bool = True,
    subsonic: str | None = None,
    **flags: Any,
) -> Settings:
    """Read and check the settings. A flag that is None was not given."""
    config = config or (Path(named) if (named := os.environ.get(CONFIG_VARIABLE)) else None)
    values = _read_file(config) if config else {}
    try:
        if environment:
            _add_variables(values)
        if "variants" in values and isinstance(engine := values.setdefault("engine", {}), dict):
            engine["variants"] = values.pop("variants")
        if subsonic is not None and isinstance(table := values.setdefault("subsonic", {}), dict):
            table["url"] = subsonic
        values |= {name: value for name, value in flags.items() if value is not None}
        return msgspec.convert(values, Settings, strict=False, dec_hook=path_of)
    except msgspec.ValidationError as problem:
        cause = str(problem).replace("$.", "").replace("engine.variants", "variants")
        raise InvalidSettings(f"Invalid setting: {cause}") from None


def variables(kind: type[Struct] = Settings, *tables: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each setting's variable, with its place among the TOML file's tables."""
    for field in msgspec.structs.fields(kind):
        place = (*tables, field.name)
        if isinstance(field.type, type) and issubclass(field.type, Struct):
            yield from variables(field.type, *place)
        elif get_origin(field.type) is not dict:
            yield "_".join(("segue", *place)).upper(), place


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as problem:
        raise InvalidSettings(f"Cannot read the settings in {path}: {problem}") from None


def _add_variables(values: dict[str, Any]) -> None:
    places = dict(variables())
    for name, value in os.environ.items():
        if _SERVICE_LINK.match(f"{name}={value}"):
            continue
        if name in places and value:
            *tables, field = places[name]
            table = values
            for key in tables:
                table = table.setdefault(key, {})
                if not isinstance(table, dict):
                    raise InvalidSettings(f"Invalid setting: {key} must be a table")
            table[field] = value
        elif name.startswith("SEGUE_") and name not in places:
            for meant in difflib.get_close_matches(name, places, n=1, cutoff=0.9):
                log.warning("%s is not a setting. Did you mean %s?", name, meant)


def path_of(kind: type, value: Any) -> Path:
    """Decodes the one type among the settings that msgspec does not know."""
    return Path(value).expanduser()
