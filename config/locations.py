"""Where memdesk keeps its files, and what the settings file says, since it may move them."""

import codecs
import os
import re
import tomllib
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path

from platformdirs import PlatformDirs

PREFIX = "MEMDESK_"
XDG_VARIABLES = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME")
_ASSIGNMENT = re.compile(r"\s*([\w-]+)\s*[=:]+\s*(\S.*)")
_folders = PlatformDirs("memdesk", appauthor=False)

variables: ContextVar[Mapping[str, str]] = ContextVar("variables", default=os.environ)
"""The environment variables that choose settings and folders. They are this process's own, except
in a server's thread that answers a hook, where they are the hook's."""


def default_store() -> Path:
    return _folder("XDG_DATA_HOME", _folders.user_data_path) / "memory.db"


def settings_file() -> Path:
    return _folder("XDG_CONFIG_HOME", _folders.user_config_path) / "config.toml"


def cache_folder() -> Path:
    return _folder("XDG_CACHE_HOME", _folders.user_cache_path)


def crash_report() -> Path:
    return _state_folder() / "last-crash.txt"


def hook_failure() -> Path:
    return _state_folder() / "last-hook-failure.txt"


def last_run(client: str, part: str) -> Path:
    """An empty file, whose time is when a client last ran memdesk's "hooks" or its "server"."""
    return _state_folder() / f"last-{client}-{part}"


def setup_receipts() -> Path:
    return _state_folder() / "setup.json"


def moved(variable: str, default: str = "") -> Path:
    """The folder that another program's variable names, or else its default one under home."""
    return _expanded(variables.get().get(variable) or f"~/{default}")


def _state_folder() -> Path:
    return _folder("XDG_STATE_HOME", _folders.user_state_path)


def _folder(variable: str, usual: Path) -> Path:
    """The folder that the variable names, which platformdirs cannot see if it is a hook's."""
    moved = Path(variables.get().get(variable, ""))
    return moved / "memdesk" if moved.is_absolute() else usual


class SettingsError(Exception):
    """A setting is wrong. The message names the key and where it was set."""


def read_settings() -> dict[str, object]:
    """The settings file's values, not yet checked."""
    file = settings_file()
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except UnicodeDecodeError:
        raise SettingsError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {file}: {error.strerror}. Fix or remove it.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{file} is not valid TOML: {error}. Correct that line.") from None
    return {_key(key): value for key, value in document.items()}


def salvage_settings() -> dict[str, object]:
    """Read a broken settings file line by line, since it may still name the store."""
    try:
        raw = settings_file().read_bytes()
    except OSError:
        return {}
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    values: dict[str, object] = {}
    for line in raw.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines():
        if line.strip().lower().startswith("[keys"):
            break
        if found := _ASSIGNMENT.match(line):
            try:
                value = tomllib.loads(f"value = {found[2]}")["value"]
            except tomllib.TOMLDecodeError:
                value = found[2].partition(" #")[0].strip("\"'“” ")
            values[_key(found[1])] = value
    return values


def store_path(
    named: os.PathLike[str] | str | None, written: Mapping[str, object] | None = None
) -> Path:
    """The store that the command line has `named`, or else the one that the settings give."""
    if named is not None:
        return _expanded(named)
    return path_setting("store", written) or default_store()


def path_setting(key: str, written: Mapping[str, object] | None) -> Path | None:
    """The path that a variable sets, or else the file. The file is read unless it is `written`."""
    if variable := variables.get().get(PREFIX + key.upper()):
        return _expanded(variable)
    if written is None:
        written = read_settings()
    path = written.get(key)
    if not isinstance(path, str):
        return None
    # In the file a relative path would name another store in every working folder.
    return settings_file().parent / _expanded(path)


def _expanded(path: os.PathLike[str] | str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  Pathlib's raises for an unknown user.


def _key(written: str) -> str:
    return written.lower().replace("-", "_")
