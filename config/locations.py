"""Where memdesk keeps its files, by the platform's conventions."""

from pathlib import Path

from platformdirs import PlatformDirs

_folders = PlatformDirs("memdesk", appauthor=False)


def default_store() -> Path:
    return _folders.user_data_path / "memory.db"


def settings_file() -> Path:
    return _folders.user_config_path / "config.toml"


def cache_folder() -> Path:
    return _folders.user_cache_path


def crash_report() -> Path:
    return _folders.user_state_path / "last-crash.txt"


def hook_failure() -> Path:
    return _folders.user_state_path / "last-hook-failure.txt"


def setup_receipts() -> Path:
    return _folders.user_state_path / "setup.json"
