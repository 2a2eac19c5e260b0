"""Whether a folder may be captured. It is decided before the store is opened."""

import os
import re
import tomllib
from enum import IntEnum
from pathlib import Path

FILE = ".memdesk.toml"
_CHANGE_OF_FOLDER = re.compile(r"""(?:\b(?:cd|pushd)|\s-C) +(?:"([^"]+)"|'([^']+)'|([^\s;&|)]+))""")


class Capture(IntEnum):
    OFF = 0
    COMMANDS = 1
    FULL = 2


def allowed(setting: str, *folders: Path) -> Capture:
    """The strictest of the setting and of every file above, so a repository can only tighten it."""
    # A folder reached through a link lies under both its spelled and its real parents.
    paths = {path for folder in folders for path in (folder.absolute(), folder.resolve())}
    above = {each for path in paths for each in (path, *path.parents)}
    return min([Capture[setting.upper()], *(_asked_in(each / FILE) for each in above)])


def _asked_in(file: Path) -> Capture:
    try:
        if not file.is_file():
            return Capture.FULL
        with file.open(encoding="utf-8-sig") as content:
            settings = tomllib.loads(content.read(65536).lower())
        return Capture[settings["capture"].removesuffix("only").strip(" -_").upper()]
    except (OSError, ValueError, LookupError, AttributeError, RecursionError):
        # Whoever wrote it wanted less than the default, and how much less is not known.
        return Capture.OFF


def entered_by(command: str, folder: Path) -> list[Path]:
    """The folders that a line changes into, where the shell itself cannot be asked."""
    entered: list[Path] = []
    line = command[:65536].encode(errors="replace").decode().replace("\0", "")
    for quoted, apostrophed, bare in _CHANGE_OF_FOLDER.findall(line)[:20]:
        target = os.path.expanduser(os.path.expandvars(quoted or apostrophed or bare))  # noqa: PTH111
        entered.append((entered[-1] if entered else folder) / target)
    return [each for each in entered if os.path.isdir(each)]  # noqa: PTH112
