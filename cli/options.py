"""Options and arguments that several commands share, so that each is spelled one way."""

import os
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from memdesk.cli.help_and_parsing import argument, flag, option
from memdesk.core.errors import InvalidInput
from memdesk.core.model import MemoryType, Tier
from memdesk.core.model.queries import Filters
from memdesk.core.text.times import TimeRole, parse_moment


def _choice(usage: str, choices: Iterable[str], default: object) -> Any:
    return option(usage, ", ".join(choices), default, autocompletion=lambda: list(choices))


ID = argument("ID", "A memory's id, or its start.")
IDS = argument("ID...", "Ids, or their starts.")
OPTIONAL_IDS = argument("[ID...]", "Ids, or their starts.", default=())
TEXT = argument("TEXT", "Or - to read stdin.")

TYPE = _choice("--type TYPE", MemoryType, default="")
TIER = _choice("--tier TIER", Tier, default="")
TAGS = option("--tag TAG", "Repeat it, or use commas.", default=())
PATHS = option("--path GLOB", "Only for these files or folders. Quote it.", default=())
COMMANDS = option("--command COMMAND", "Recall it for commands that start so.", default=())
STOPS = option("--stops COMMAND", "Deny commands that start so.", default=())
FORBIDS = option("--forbids RE", "Deny added lines, or its commands, that match.", default=())
UNLESS = option("--unless RE", "Let a line that matches through.", default=())
REQUIRES = option("--requires COMMAND", "It must pass once the paths have changed.", default=())
WHEN = option("--when TEXT", "When it applies.")
TTL = option("--ttl 7d", "Expire it after this long: 30m, 12h, 7d.", default="")
GLOBAL = flag("--global", "For every project, not only this one.")
HARMLESS = option(
    "--harmless N", "Declare the value that a refusal numbered N harmless.", default=()
)
WRITE_BACK = flag("--write-back", "Change the rule files that it is in, too.")
DRY_RUN = flag("--dry-run", "Say what would happen; change nothing.")

TYPES = _choice("--type TYPE", MemoryType, default=())
TIERS = _choice("--tier TIER", Tier, default=())
AUTHOR = option("--author NAME", "A name, or person or agent.")
SINCE = option("--since WHEN", "A date, 7d, or words: last week.", default="")
BEFORE = option("--before WHEN", "Written before a date or an age.", default="")
SOURCE = option("--source PATH", "All that was imported from a file or folder.")
ALL_PROJECTS = flag("--all-projects", "Other projects' too.")


def limit(default: int) -> Any:
    return option("--limit N", "At most N; 0 is all.", default, min=0, max=10**9)


def require_quoted(paths: list[str], words: list[str]) -> None:
    """Refuse a --path that the shell expanded: all but its first file would end up in the text."""
    if paths and words and os.path.lexists(words[-1]) and any(map(os.path.lexists, paths)):
        raise InvalidInput("The shell has spelled out a glob. Quote it: --path '*.ts'")


def single(name: str, values: list[str]) -> str | None:
    """The value of an option that may not be repeated. Typer would drop all but the last."""
    if len(values) > 1:
        raise InvalidInput(f"Give --{name} once. Write a second rule, or join patterns with |.")
    return values[0] if values else None


def split_commas(values: Iterable[str]) -> tuple[str, ...]:
    """The values of an option that may be repeated, or hold commas."""
    parts = (part.strip() for value in values for part in value.split(","))
    return tuple(filter(None, parts))


def filters(
    now: datetime,
    types: list[str],
    tiers: list[str],
    tags: list[str],
    author: str | None,
    since: str,
    before: str,
) -> Filters:
    return Filters(
        types=tuple(map(MemoryType.parse, split_commas(types))),
        tiers=tuple(map(Tier.parse, split_commas(tiers))),
        tags=split_commas(tags),
        author=author and author.encode(errors="replace").decode(),
        since=parse_moment(since, now, TimeRole.START) if since else None,
        before=parse_moment(before, now, TimeRole.END) if before else None,
    )
