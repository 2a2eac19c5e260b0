"""Settings, from the TOML file and MEMDESK_* variables. None loosens review or the guard."""

import getpass
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

from memdesk.config import locations, runtime_folder
from memdesk.config.locations import PREFIX, SettingsError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# Spelled out, since a hook reads the settings and cannot wait for Textual to load.
ThemeName = Literal[
    "dark",
    "light",
    "ansi-dark",
    "ansi-light",
    "atom-one-dark",
    "atom-one-light",
    "catppuccin-frappe",
    "catppuccin-latte",
    "catppuccin-macchiato",
    "catppuccin-mocha",
    "dracula",
    "flexoki",
    "gruvbox",
    "monokai",
    "nord",
    "rose-pine",
    "rose-pine-dawn",
    "rose-pine-moon",
    "solarized-dark",
    "solarized-light",
    "textual-dark",
    "textual-light",
    "tokyo-night",
]


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # Containers often run under a uid that has no account.
        return "person"


def _setting(default: object, description: str, **limits: int) -> Any:
    """A field of `Settings`. The limits bear pydantic's names."""
    about = {"description": description, **limits}
    if callable(default):
        return field(default_factory=default, metadata=about)
    return field(default=default, metadata=about)


@dataclass(frozen=True, kw_only=True)
class Settings:
    store: Path = _setting(  # noqa: RUF009
        locations.default_store, "The store file. Default: `memory.db` in your data folder."
    )
    cache: Path = _setting(  # noqa: RUF009
        locations.cache_folder,
        "Holds the model and the guard's compiled rules. Default: your cache folder.",
    )
    name: str = _setting(
        _login_name,
        "Your name in provenance and the audit log. Default: your login name.",
        min_length=1,
        max_length=100,
    )
    model: str = _setting(
        DEFAULT_MODEL,
        "The embedding model: the default, one of fastembed's built-in names, "
        "a local folder, or `none` for keyword search alone.",
        min_length=1,
    )
    download_model: bool = _setting(
        True, "Whether `reindex`, `import` and the app may fetch a missing model."
    )
    threads: int = _setting(2, "Threads that the model may use.", ge=1, le=64)
    working_days: float = _setting(7, "Days until a working-tier memory expires.", gt=0, le=3650)
    ephemeral_hours: float = _setting(
        24, "Hours until an ephemeral memory expires.", gt=0, le=87600
    )
    capture: Literal["full", "failures", "commands", "off"] = _setting(
        "failures",
        "[What is kept](failures.md#capture-commands) of commands: `full`, `failures`, `commands` "
        "or `off`.",
    )
    deliver_briefing: bool = _setting(
        True, "Whether an agent is [briefed](delivery.md) when it starts."
    )
    deliver_prompts: bool = _setting(True, "Whether a prompt brings its memories.")
    deliver_paths: bool = _setting(True, "Whether a file brings the rules for its path.")
    deliver_commands: bool = _setting(True, "Whether a command brings its memories.")
    deliver_lessons: bool = _setting(
        True, "Whether a failure brings its lesson, and a fix a request for one."
    )
    enforce_stops: bool = _setting(True, "Whether rules deny commands, edits and commits.")
    ask_for_handoff: bool = _setting(
        True, "Whether a session that did real work is asked for a handoff."
    )
    theme: ThemeName = _setting(  # noqa: RUF009
        "dark", "The app's [theme](app.md#colours): `dark`, `light`, or one of Textual's."
    )
    keys: Mapping[str, str] = _setting(dict, "A table of [the app's keys](app.md#changing-keys).")

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


SETTINGS = {each.name: each for each in fields(Settings)}
_PATHS = ("store", "cache")
_VARIABLES = {PREFIX + name.upper() for name in SETTINGS if name not in _PATHS}
_LAST_CHECK = "checked-settings.json"


def load_settings(store: Path | str | None = None) -> Settings:
    """The settings, or SettingsError. `store` is the command line's, which outranks them."""
    settings, problem = usable_settings(store)
    if problem:
        raise SettingsError(problem)
    return settings


def usable_settings(store: Path | str | None = None) -> tuple[Settings, str]:
    """The settings without those that are wrong, and what is wrong with those, if anything.

    It is for the hook and the server, whose stops must hold whatever the file says.
    """
    try:
        written, unreadable = locations.read_settings(), ""
    except SettingsError as error:
        written, unreadable = locations.salvage_settings(), str(error)
    values, problems = _checked(written)
    if unreadable:  # It may have asked for less capture than the default.
        values.setdefault("capture", "off")
        problems.insert(0, unreadable)
    values["store"] = locations.store_path(store, written)
    values["cache"] = locations.path_setting("cache", written) or locations.cache_folder()
    return Settings(**values), " ".join(problems)


def _checked(written: Mapping[str, object]) -> tuple[dict[str, Any], list[str]]:
    """The sound values that the file and the variables set, and what is wrong with the others.

    Pydantic takes ten Python starts to load. So it is spared where only paths are set, for which
    any text will do, and where the same settings were the last to be checked.
    """
    in_file = {
        key: value
        for key, value in written.items()
        if key not in _PATHS or not isinstance(value, str)
    }
    in_variables = {
        name.lower(): value
        for name, value in locations.variables.get().items()
        if value and name.upper() in _VARIABLES
    }
    if not in_file and not in_variables:
        return {}, []
    folder = runtime_folder.find(create=True)
    given = ascii([runtime_folder.build(), locations.settings_file(), in_file, in_variables])
    digest = hashlib.sha256(given.encode()).hexdigest()
    if folder:
        with suppress(OSError, ValueError, LookupError):
            values, problems = json.loads(Path(folder, _LAST_CHECK).read_bytes())[digest]
            return values, problems

    from memdesk.config import settings_checks

    result = settings_checks.check(in_file, in_variables, SETTINGS)
    if folder:
        with suppress(OSError):
            Path(folder, _LAST_CHECK).write_text(json.dumps({digest: result}))
    return result
