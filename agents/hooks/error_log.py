"""Logs for `doctor` when hooks ran and what went wrong, since a hook must not disturb an agent."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memdesk.config import locations, runtime_folder
from memdesk.config.private_files import PRIVATE_FILE, PRIVATE_FOLDER
from memdesk.core import errors
from memdesk.core.display import count
from memdesk.core.errors import MemdeskError
from memdesk.core.text import times

_SECONDS_REPORTED = 7 * 86400
_LONGEST_LOG = 1 << 20


@contextmanager
def kept() -> Iterator[None]:
    """Keep any error of the block, and carry on after it."""
    try:
        yield
    except MemdeskError as error:
        keep(str(error))
    except ImportError as error:
        keep(f"It could not load {error.name or 'a library'}. Install memdesk again.")
    except Exception as error:
        keep(errors.report_crash(error))


def keep(fault: str) -> None:
    """Add a line to the first log that can be written."""
    line = f"{times.local(times.system_clock())}: {' '.join(fault.splitlines())}\n"
    for file in _logs(create=True):
        with suppress(OSError):
            file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            goes_on = _is_recent(file) and file.stat().st_size < _LONGEST_LOG
            with file.open("a" if goes_on else "w", errors="replace") as log:
                log.write(line)
            return


def note_run(client: str, part: str) -> None:
    """Note that a client has just run memdesk's "hooks" or its "server"."""
    file = locations.last_run(client, part)
    with suppress(OSError):
        file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        file.touch(PRIVATE_FILE)


def reports() -> Iterator[str]:
    """What `doctor` has to say about hooks."""
    if Path(runtime_folder.top()).exists() and not runtime_folder.find(create=True):
        yield (
            f"{runtime_folder.top()} is not private to you, so hooks cannot reach a server and "
            "are slow. Delete that folder, and restart your clients."
        )
    for file in filter(_is_recent, _logs()):
        with suppress(OSError):
            if faults := file.read_text(errors="replace").splitlines():
                lost = count(len(faults), "event was", "events were")
                yield (
                    f"{lost} not fully answered or recorded. A hook last failed at {faults[-1]} "
                    f"Once that is mended, delete {file}"
                )


def _logs(*, create: bool = False) -> Iterator[Path]:
    """The log's usual place, and then one for a home folder that is read-only or full."""
    yield locations.hook_failure()
    if folder := runtime_folder.find(create=create):
        yield Path(folder, locations.hook_failure().name)


def _is_recent(file: Path) -> bool:
    with suppress(OSError):
        return time.time() - file.stat().st_mtime < _SECONDS_REPORTED
    return False
