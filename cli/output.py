"""Everything the command line prints. Results go to stdout, and remarks to stderr."""

import json
import os
import sys
import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from memdesk.core.display import Progress, visible
from memdesk.core.text.times import iso

FAILED, USAGE, REFUSED = 1, 2, 3
"""The exit codes."""

MOST_LISTED = 20
"""A longer list ends by saying how many more there are."""

Styled = str | tuple[str, str]
"""Text, or text with the name of a style."""

# The terminal's codes. Typer takes them out again where the output is no terminal.
_STYLES = {"bold": 1, "dim": 2, "bad": 31, "good": 32, "warning": 33, "id": 36}
_SECONDS_BETWEEN_LOG_LINES = 10


class Output:
    """A command gives both its lines and its JSON, and only what was asked for is printed."""

    def __init__(self) -> None:
        self.as_json = False
        self._record: dict[str, object] = {}

    def line(self, *parts: Styled) -> None:
        """Print a line for people. Every part is made safe for the terminal here."""
        if not self.as_json:
            _echo("".join(map(_styled, parts)))

    def dim(self, text: str) -> None:
        self.line((text, "dim"))

    def warning(self, text: str) -> None:
        self.line((text, "warning"))

    def json(self, content: Mapping[str, object]) -> None:
        """Add to the result for scripts. It may hold paths, times and dataclasses."""
        self._record |= content

    def finish(self) -> None:
        """Print the result for scripts, as one object."""
        record, self._record = self._record, {}
        if record and self.as_json:
            _echo(json.dumps(record, default=_json_value))

    def result(self, sentence: str, **content: object) -> None:
        """Give a result as a sentence for people, and as fields for scripts."""
        self.line(sentence)
        self.json(content)

    def end_list(self, key: str, records: Sequence[object], if_empty: str) -> None:
        """Give a list to scripts. People have had its lines, or are told why there are none."""
        if not records:
            self.line(if_empty)
        self.json({key: records})

    def note(self, message: str) -> None:
        """Print a remark on stderr, with or without --json."""
        _echo(visible(message), err=True)

    def prose(self, message: str, indent: str = "") -> None:
        """Print a note that breaks between words on a terminal. In a pipe it stays one line."""
        width = os.get_terminal_size(2).columns if os.isatty(2) else 0
        wrapper = textwrap.TextWrapper(
            width or sys.maxsize,
            initial_indent=indent,
            subsequent_indent=indent + "  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        self.note(wrapper.fill(visible(message)))

    @contextmanager
    def progress(self) -> Iterator[Progress]:
        """Show progress: a bar on a terminal, and in a log, a line now and then."""
        if sys.stderr.isatty():
            with _progress_bar() as report:
                yield report
            return
        last = time.monotonic()

        def log(task: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
                last = time.monotonic()
                self.note(f"{task}: {_so_far(done, total)}")

        yield log


out = Output()
"""A process runs one command at a time, and `run_command` says whether it wants JSON."""


def _styled(part: Styled) -> str:
    text, style = (part, "") if isinstance(part, str) else part
    if text and style and not os.environ.get("NO_COLOR"):
        return f"\x1b[{_STYLES[style]}m{visible(text)}\x1b[0m"
    return visible(text)


def _json_value(value: Any) -> object:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, datetime):
        return iso(value)
    return asdict(value)


def _echo(line: str, err: bool = False) -> None:
    import typer  # The app prints nothing, and so starts without it.

    typer.echo(line, err=err)


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), "{task.fields[count]}")
    with progress.Progress(
        *columns,
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:

        def report(task: str, done: int, total: int) -> None:
            # One task is shown at a time, and each has its own estimate of the time left.
            for other in bar.tasks:
                if other.description != task:
                    bar.remove_task(other.id)
            if not bar.tasks:
                bar.add_task(task, total=None, completed=done, count="")
            bar.update(
                bar.tasks[0].id, completed=done, total=total or None, count=_so_far(done, total)
            )

        yield report


def _so_far(done: int, total: int) -> str:
    return f"{done:,} of {total:,}" if total else f"{done:,}"
